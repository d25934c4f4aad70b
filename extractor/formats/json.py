"""JSON, JSON Lines and JSON5."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from io import BytesIO
from typing import Any

import msgspec

from ...shared.format.model import Problem
from ...shared.records.fields import is_list, is_mapping
from ...shared.records.storable import MAX_RECORD_BYTES
from ..problems import FileError, problem
from .base import (
    MAX_NESTING,
    TOO_DEEP,
    Content,
    Hints,
    line_at,
    lines_of,
    near,
    quoted,
    spelled,
    spelled_float,
    text_of,
)

_plain = msgspec.json.Decoder().decode
_spelling = msgspec.json.Decoder(float_hook=spelled_float).decode

# No record can be stored with more, since each takes at least eight bytes of BSON.
_MOST_CONTAINERS = MAX_RECORD_BYTES // 8
_TWO_OBJECT_LINES = re.compile(r"\s*+(\{.*+)\s*+\{")
_JSON5_SYNTAX = re.compile(r"//|/\*|'|[\]}]|[\w$]++\s*+:")
# What can hold digits without being a number, or else a number that has more than one spelling.
_JSON5_TOKEN = re.compile(
    r""""(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n\u2028\u2029]*+|/\*.*?\*/"""
    r"|(?P<number>[-+]?(?:(?P<hex>0[xX])[0-9a-fA-F]++|(?=[0-9]*+\.|[0-9]++[eE])[0-9.]++(?:[eE][-+]?[0-9]++)?))"
    r"|[\w$\\]++",
    re.DOTALL,
)


def _decoder(hints: Hints) -> Callable[[str], Any]:
    return _spelling if hints.keep_spelling else _plain


@cache
def _key_decoder(key: str, keep_spelling: bool) -> Callable[[str], Any]:
    root = msgspec.defstruct("Root", [("value", Any, None)], rename={"value": key})
    return msgspec.json.Decoder(root, float_hook=spelled_float if keep_spelling else None).decode


def _cause(error: msgspec.DecodeError) -> str:
    """Apart from the place, msgspec's messages are constants."""
    return "is not valid JSON: " + re.sub(r"^JSON is malformed: | \(byte \d+\)| - at `.*", "", str(error))


def read_json(data: bytes, hints: Hints) -> Content:
    text = text_of(data, hints)
    _refuse_huge_records(text, hints, _items)
    with suppress(msgspec.DecodeError):
        if hints.only and (value := _key_decoder(hints.only, hints.keep_spelling)(text).value) is not None:
            return Content([{hints.only: value}])
    try:
        return parse_json(text, 1, _decoder(hints))
    except FileError:
        if _has_a_record_per_line(text):
            return _parse_lines(text, _decoder(hints))
        if records := _one_after_another(text, hints):
            return Content([records])
        raise


def _one_after_another(text: str, hints: Hints) -> list[Any]:
    """Objects of several lines each, as `mongoexport --pretty` and `jq` write them."""
    with suppress(msgspec.DecodeError):
        decoder = msgspec.json.Decoder(float_hook=spelled_float if hints.keep_spelling else None)
        if "}\n" in text and all(map(is_mapping, values := decoder.decode_lines(text))):
            return values
    return []


def _refuse_huge_records(text: str, hints: Hints, split: Callable[[str], Iterable[bytes]]) -> None:
    """Without building them: a list or mapping takes up to 30 times the memory of its text."""
    if not (hints.stored_whole and _is_huge(text)):
        return
    with suppress(msgspec.DecodeError):
        for record in split(text):
            if len(record) > MAX_RECORD_BYTES and _is_huge(msgspec.json.format(record, indent=-1).decode()):
                raise FileError(
                    "too-large",
                    f"has a record of over {MAX_RECORD_BYTES:,} bytes; split it with `records` or drop "
                    "fields with `ignore`",
                )


def _is_huge(text: str) -> bool:
    return len(text) > MAX_RECORD_BYTES and text.count("[") + text.count("{") > _MOST_CONTAINERS


def _items(text: str) -> Iterable[Any]:
    is_list_of_records = text.lstrip()[0] == "["
    return msgspec.json.decode(text, type=list[msgspec.Raw]) if is_list_of_records else [text.encode()]


def parse_json(text: str, first_line: int, decode: Callable[[str], Any] = _spelling) -> Content:
    try:
        return Content([decode(text)])
    except msgspec.ValidationError as error:
        raise FileError("syntax", _cause(error)) from None
    except msgspec.DecodeError as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        offset = len(text.encode()[: int(byte[1])].decode(errors="ignore") if byte else text.rstrip())
        advice = "; if it has comments or trailing commas, set `format: json5`"
        cause = _cause(error) + (advice if _JSON5_SYNTAX.match(text, offset) else "")
        line = line_at(text, offset) + first_line - 1
        raise FileError("syntax", cause, line, detail=near(text, offset)) from None


def _has_a_record_per_line(text: str) -> bool:
    with suppress(msgspec.DecodeError):
        return bool(lines := _TWO_OBJECT_LINES.match(text)) and is_mapping(_plain(lines[1]))
    return False


def read_jsonl(data: bytes, hints: Hints) -> Content:
    text = text_of(data, hints)
    _refuse_huge_records(text, hints, lambda text: BytesIO(text.encode()))
    return _parse_lines(text, _decoder(hints))


def _parse_lines(text: str, decode: Callable[[str], Any]) -> Content:
    items: list[Any] = []
    lines: list[int] = []
    problems: list[Problem] = []
    for number, line in enumerate(lines_of(text), 1):
        if line and not line.isspace():
            try:
                items.append(decode(line))
                lines.append(number)
            except msgspec.DecodeError as error:
                cause = f"the line {_cause(error)}"
                problems.append(problem("bad-row", cause, number, marks=[line], detail=quoted(line)))
    if not items:
        raise FileError(
            "syntax", "has no line that is valid JSON; if it is one JSON value, set `format: json`", 1
        )
    return Content([items], lines, problems)


def read_json5(data: bytes, hints: Hints) -> Content:
    text = text_of(data, hints)
    value = _parse_json5(text)
    return Content([_json5_with_spellings(text) if hints.keep_spelling else value])


def _parse_json5(text: str) -> Any:
    pyjson5: Any = import_module("pyjson5")
    try:
        return pyjson5.decode(text, maxdepth=MAX_NESTING)
    except pyjson5.Json5NestingTooDeep:
        raise FileError("too-large", TOO_DEEP) from None
    except pyjson5.Json5DecoderException as error:
        place = re.search(r"near (\d+)", error.message)
        offset = max(int(place[1]) - 1, 0) if place else 0
        # What was found comes last, or as a code point. What was expected is constant.
        cause = re.sub(r"( or)? U\+\w+|( starting)? near \d+.*|\bb'|'", "", error.message)
        raise FileError(
            "syntax", f"is not valid JSON5: {cause}", line_at(text, offset), detail=near(text, offset)
        ) from None


def _json5_with_spellings(text: str) -> Any:
    """pyjson5 has no hook for numbers, so each is swapped for a float that tells its place in a list."""
    numbers: list[int | float] = []

    def swapped(token: re.Match[str]) -> str:
        if not (written := token["number"]):
            return token[0]
        numbers.append(spelled(int(written, 16), written) if token["hex"] else spelled_float(written))
        return f"{len(numbers) - 1}.5"

    def restored(value: Any) -> Any:
        if is_mapping(value):
            return {key: restored(item) for key, item in value.items()}
        if is_list(value):
            return [restored(item) for item in value]
        return numbers[int(value)] if isinstance(value, float) and math.isfinite(value) else value

    return restored(_parse_json5(_JSON5_TOKEN.sub(swapped, text)))
