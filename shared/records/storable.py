"""The one place that decides whether a value can be stored, and how it is spelled in the log.

`encode` gives the canonical bytes that reveal a change. `storable` runs only for records that did
change. Both screen bytes at C speed, and leave the verdict on anything suspicious to `check`.
"""

import math
import re
from collections.abc import Collection
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any, NewType, NoReturn, cast
from uuid import UUID

import msgspec

from ..errors import UnstorableError
from ..text import shortened
from .fields import Record, is_mapping
from .natives import is_object_id

# MongoDB allows 16 MiB and 100 levels. The rest is room for `_origin` and a history row's envelope.
MAX_RECORD_BYTES = 16_000_000
MAX_DEPTH = 90
MAX_ID_BYTES = 1000
# YAML readers give up on a key of over 1,024 characters.
MAX_KEY_BYTES = 1000

Storable = NewType("Storable", bytes)


def _builtin(value: object) -> object:
    for kind in (float, int, str):
        if isinstance(value, kind):
            return kind(cast("Any", value))
    if is_object_id(type(value)):
        return str(value)
    raise TypeError(f"{type(value).__name__} is not a JSON value")


_to_json = msgspec.json.Encoder(order="sorted", enc_hook=_builtin).encode
_to_msgpack = msgspec.msgpack.Encoder(
    enc_hook=lambda value: float(value) if isinstance(value, float) else None
).encode
decode = msgspec.json.Decoder().decode
# A mapping whose values stay as they are spelled.
top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

_PACKED_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")
_UNSAFE_IN_YAML = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf|\xef\xbf[\xbe\xbf]")
_STRING_OR_EXPONENT = re.compile(rb'"(?:[^"\\]++|\\.)*+"|(\d+)(\.\d+)?e(-?\d+)')
_PLAIN = bytes(range(0x7F))
_SHAPES = bytes.maketrans(b"123456789-{", b"0000000000[")
# What follows tells a number from the digits of a hash or a UUID.
_EXPONENT = re.compile(rb"0e0++[,\]}]")
_LONG_NUMBER = b"0" * 19
_LONG_NUMBER_UNQUOTED = re.compile(rb"[:,\[]" + _LONG_NUMBER)
_LONG_KEY = re.compile(rb'":(?<=[^"]{%d}":)' % (MAX_KEY_BYTES + 1))
# A BSON array item costs its index as a key, so BSON can be several times the size of the JSON.
_SURELY_SMALL_BYTES = MAX_RECORD_BYTES // 10


def encode(record: Record) -> bytes:
    try:
        data = _to_json(record)
    except (TypeError, ValueError, RecursionError) as error:
        check(record)
        raise UnstorableError(f"the record can't be written as JSON: {error}") from None
    if b"null" in data:
        refuse_nan(record)
    return data


def encode_from_code(record: Record) -> bytes:
    """For what a hook made, which can hold anything."""
    if _is_suspicious(record, from_code=True):
        try:
            plain = msgspec.msgpack.decode(_to_msgpack(record))
        except (OverflowError, ValueError, TypeError):
            plain = record
        check(plain)
    return encode(record)


def encode_all(records: list[Record], *, nan_free: bool, from_code: bool) -> list[bytes] | None:
    """All at C speed, or None if any of them needs the closer look of `encode` or `encode_from_code`."""
    try:
        docs = list(map(_to_json, records))
        if nan_free or not _is_suspicious(records, from_code=from_code):
            return docs
        # Other bytes can look like the marks. What reads back equal has been through no such change.
        marked = (
            each for each in zip(docs, records, strict=True) if _is_suspicious(each[1], from_code=from_code)
        )
        return docs if all(decode(doc) == record for doc, record in marked) else None
    except (TypeError, ValueError, RecursionError):
        return None


def refuse_nan(record: Record) -> None:
    if _is_suspicious(record, from_code=False):
        check(record)


def _is_suspicious(value: object, *, from_code: bool) -> bool:
    """JSON encoders write NaN and infinity as null, and bytes as base64. MessagePack marks them."""
    try:
        packed = _to_msgpack(value)
    except (OverflowError, ValueError):
        return True
    if from_code and (0xC4 in packed or 0xC5 in packed or 0xC6 in packed):
        return True
    return 0xCB in packed and _PACKED_NOT_FINITE.search(packed) is not None


def _has_odd_value(data: bytes, shape: bytes) -> bool:
    return bool(
        _EXPONENT.search(shape)
        or (_LONG_NUMBER in shape and _LONG_NUMBER_UNQUOTED.search(shape))
        or (0x5C in data and b"\\u0000" in data)
    )


def _has_long_key(data: bytes) -> bool:
    """With escapes out of the way, a key is what ends with a quote and a colon."""
    unescaped = data.replace(b"\\\\", b"kk").replace(b'\\"', b"kk") if 0x5C in data else data
    return _LONG_KEY.search(unescaped) is not None


def are_plainly_storable(docs: Collection[bytes]) -> bool:
    """Whether `storable` would pass each as it is, judged at one go. It can say so only of short records."""
    if max(map(len, docs), default=0) > 2 * MAX_DEPTH:
        return False
    data = b"".join(docs)
    return yaml_safe(data) is data and not _has_odd_value(data, data.translate(_SHAPES))


def storable(data: bytes) -> Storable:
    """Vouch for an encoded record, and return it as the log spells it."""
    data = yaml_safe(data)
    size = len(data)
    if size > MAX_RECORD_BYTES:
        _too_large(size)
    shape = data.translate(_SHAPES)
    if (
        _has_odd_value(data, shape)
        or (size > 2 * MAX_DEPTH and shape.count(b"[") > MAX_DEPTH)
        or size > _SURELY_SMALL_BYTES
        or (size > MAX_KEY_BYTES and _has_long_key(data))
    ):
        try:
            check(decode(data))
        except (msgspec.DecodeError, RecursionError) as error:
            raise UnstorableError(f"the record can't be read back: {error}") from None
        if _EXPONENT.search(shape):
            data = _STRING_OR_EXPONENT.sub(_exponent_for_yaml, data)
    return cast("Storable", data)


def yaml_safe(json: bytes) -> bytes:
    """Escape the characters that JSON may hold raw, but that YAML readers refuse or alter."""
    # The pattern is slow, so it first sees only the few bytes that could be part of a match.
    if (json.isascii() and 0x7F not in json) or not _UNSAFE_IN_YAML.search(json.translate(None, _PLAIN)):
        return json
    return _UNSAFE_IN_YAML.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), json)


def _exponent_for_yaml(match: re.Match[bytes]) -> bytes:
    """YAML 1.1 reads `1e16` as text; it wants `1.0e+16`."""
    return b"%se%+d" % (match[1] + (match[2] or b".0"), int(match[3])) if match[1] else match[0]


def check(record: Record) -> None:
    """Raise UnstorableError, naming the field, unless every store can hold the record."""
    if (size := _bson_size(record, [])) > MAX_RECORD_BYTES:
        _too_large(size)


def _bson_size(value: Any, path: list[str]) -> int:
    if isinstance(value, str):
        # At least 16, in case the field is typed as a decimal.
        return max(_utf8_size(value, path) + 5, 16)
    if value is None or isinstance(value, bool):
        return 1
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            refuse(path, "is an integer beyond 64 bits; type it as `string` or `decimal`")
        return 4 if -(2**31) <= value < 2**31 else 8
    if isinstance(value, float):
        if not math.isfinite(value):
            refuse(path, f"is {value}, which JSON can't hold; use null or text")
        return 8
    if is_mapping(value):
        entries = value.items()
    elif isinstance(value, list | tuple | set | frozenset):
        entries = ((str(index), item) for index, item in enumerate(cast("list[Any]", value)))
    elif isinstance(value, date | time | Decimal | UUID | Enum) or is_object_id(value.__class__):
        return 16
    else:
        refuse(path, f"has the type {type(value).__name__}, which is no JSON value; convert it first")
    if len(path) >= MAX_DEPTH:
        refuse(path[:3], f"is nested over {MAX_DEPTH} levels deep; flatten it or drop it with `ignore`")
    size = 5
    for key, item in entries:
        size += _key_size(key, path) + 2
        path.append(key)
        size += _bson_size(item, path)
        path.pop()
    return size


def _key_size(key: object, path: list[str]) -> int:
    if not isinstance(key, str):
        refuse([*path, repr(key)], "has a key that is not text; convert it with str()")
    if "\0" in key:
        refuse([*path, key], "has a NUL character in its name; rename it")
    size = _utf8_size(key, path)
    if size > MAX_KEY_BYTES // 6 and len(yaml_safe(_to_json(key))) - 2 > MAX_KEY_BYTES:
        refuse([*path, key], f"has a name of over {MAX_KEY_BYTES:,} bytes; shorten it")
    return size


def _utf8_size(text: str, path: list[str]) -> int:
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        refuse(path, "holds half of a surrogate pair, which is not Unicode text; mend the text")


def refuse(path: list[str], cause: str) -> NoReturn:
    field = shortened(".".join(path), 120).encode(errors="backslashreplace").decode()
    raise UnstorableError(f"field `{field}` {cause}")


def _too_large(size: int) -> NoReturn:
    raise UnstorableError(
        f"the record takes {size:,} bytes, over the limit of {MAX_RECORD_BYTES:,}; "
        "split it with `records` or drop fields with `ignore`"
    )


def check_id(entity_id: str) -> None:
    if _utf8_size(entity_id, ["id"]) > MAX_ID_BYTES:
        raise UnstorableError(f"the id is over {MAX_ID_BYTES:,} bytes long; choose a shorter `id`")
