"""JSON and JSON Lines."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from ...shared.format.model import Problem
from ..problems import FileError, problem
from .base import Content, Hints, spelled_float, text_of

_plain = msgspec.json.Decoder().decode
_spelling = msgspec.json.Decoder(float_hook=spelled_float).decode


def _decoder(hints: Hints) -> Callable[[str], Any]:
    return _spelling if hints.keep_spelling else _plain


def _cause(error: msgspec.DecodeError) -> str:
    return "is not valid JSON: " + re.sub(r"^JSON is malformed: | \(byte \d+\)", "", str(error))


def read_json(data: bytes, hints: Hints) -> Content:
    text = text_of(data, hints)
    try:
        return Content([_decoder(hints)(text)])
    except msgspec.DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        data = text.rstrip().encode()
        at = int(offset[1]) if offset else len(data)
        near = data[at : at + 12].decode(errors="ignore").partition("\n")[0].strip()
        known = offset or not isinstance(error, msgspec.ValidationError)
        cause = f"{_cause(error)} (at `{near}`)" if near else _cause(error)
        raise FileError("syntax", cause, data.count(b"\n", 0, at) + 1 if known else None) from None


def read_jsonl(data: bytes, hints: Hints) -> Content:
    text = text_of(data, hints)
    decode = _decoder(hints)
    items: list[Any] = []
    lines: list[int] = []
    problems: list[Problem] = []
    for number, line in enumerate(text.split("\n"), 1):
        if line and not line.isspace():
            try:
                items.append(decode(line))
                lines.append(number)
            except msgspec.DecodeError as error:
                problems.append(problem("bad-row", f"the line {_cause(error)}", number))
    if not items:
        raise FileError(
            "syntax", "has no line that is valid JSON; if it is one JSON value, set `format: json`", 1
        )
    return Content([items], lines, problems)
