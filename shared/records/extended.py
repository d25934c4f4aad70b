"""MongoDB Extended JSON. The log keeps a value such as {"$oid": "…"} as its file spelled it."""

import math
import re
from base64 import b64encode
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, TypeGuard
from uuid import UUID

from .fields import Record, is_list, is_mapping
from .settings import IdType

# Any other mapping is data, as those with `$ref`, `$schema` or `$regex` are.
_NAMES = (
    "binary code date dbPointer maxKey minKey numberDecimal numberDouble numberInt numberLong oid "
    "regularExpression symbol timestamp undefined uuid"
)
_KEYS = frozenset(f"${name}" for name in _NAMES.split())
_PAIRS = ({"$binary", "$type"}, {"$code", "$scope"})
_MARK = re.compile(rb"\$(%s)\b" % _NAMES.replace(" ", "|").encode())
_UUID_SUBTYPE = 4
_LONGEST_REMEMBERED = 50


class MalformedError(ValueError):
    """Its argument is the key, such as `$oid`."""


def may_be_extended(data: bytes) -> bool:
    """For a file or a record. In UTF-16, a NUL stands beside each letter."""
    return 0x24 in data and _MARK.search(data.replace(b"\0", b"")) is not None


def is_wrapper(value: object) -> TypeGuard[Record]:
    if not is_mapping(value):
        return False
    return next(iter(value)) in _KEYS if len(value) == 1 else len(value) == 2 and value.keys() in _PAIRS


@cache
def _bson() -> tuple[Any, Any]:
    bson: Any = import_module("bson")
    json_util: Any = import_module("bson.json_util")
    return bson, json_util.JSONOptions(
        tz_aware=True, datetime_conversion=bson.DatetimeConversion.DATETIME_AUTO
    )


def parsed(wrapper: Record) -> Any:
    """The BSON value. Raises MalformedError."""
    key, inner = next(iter(wrapper.items()))
    is_short_text = len(wrapper) == 1 and type(inner) is str and len(inner) <= _LONGEST_REMEMBERED
    return _parsed_text(key, inner) if is_short_text else _parsed(wrapper)


@lru_cache(20_000)
def _parsed_text(key: str, text: str) -> Any:
    """Dates repeat, and an id is asked for by several steps."""
    return _parsed({key: text})


def _parsed(wrapper: Record) -> Any:
    bson = _bson()[0]
    try:
        value = _inside_out(wrapper)
        # A null or an empty `$oid` would get a fresh ObjectId.
        if is_mapping(value) or not wrapper.get("$oid", True):
            raise ValueError
        if not isinstance(value, (bson.ObjectId, datetime)):
            bson.encode({"": value})
    except Exception:  # The library lets each type's own errors through.
        raise MalformedError(min(wrapper)) from None
    return value


def _inside_out(mapping: Record) -> Any:
    bson, options = _bson()
    inner = {key: _inside_out(item) if is_mapping(item) else item for key, item in mapping.items()}
    return bson.json_util.object_hook(inner, options)


def converted(value: Any, convert: Callable[[Record], Any]) -> Any:
    """A copy with each wrapper below it converted. One that is malformed stays."""
    if is_list(value):
        return [_converted_item(item, convert) for item in value]
    if is_mapping(value):
        return {key: _converted_item(item, convert) for key, item in value.items()}
    return value


def _converted_item(value: Any, convert: Callable[[Record], Any]) -> Any:
    if not is_wrapper(value):
        return converted(value, convert) if isinstance(value, dict | list) else value
    try:
        return convert(value)
    except MalformedError:
        return value


def as_plain(value: Any) -> Any:
    """With numbers for numbers, and the text that `types` would give for the rest, where there is any."""
    return _converted_item(value, _plain)


def _plain(wrapper: Record) -> Any:
    bson, value = _bson()[0], parsed(wrapper)
    if isinstance(value, bson.ObjectId | bson.Decimal128):
        return str(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, bytes):
        return str(UUID(bytes=bytes(value))) if _is_uuid(value) else b64encode(value).decode()
    if isinstance(value, int):
        return int(value)
    return value if isinstance(value, float) and math.isfinite(value) else wrapper


def _is_uuid(value: bytes) -> bool:
    return getattr(value, "subtype", 0) == _UUID_SUBTYPE and len(value) == 16


def id_type_of(value: Any) -> IdType:
    """The type that a file gives an `_id`."""
    if is_wrapper(value):
        try:
            value = parsed(value)
        except MalformedError:
            return "string"
        if isinstance(value, _bson()[0].ObjectId):
            return "objectid"
    if isinstance(value, bytes):
        return "uuid" if _is_uuid(value) else "string"
    return "int" if isinstance(value, int) and not isinstance(value, bool) else "string"
