"""TOML, with dates kept as text."""

import re
import tomllib
from datetime import date, time
from typing import Any

from ...shared.records.fields import is_list, is_mapping
from ..problems import FileError
from .base import MAX_NESTING, TOO_DEEP, Content, Hints, spelled_float, text_of

# tomllib needs quadratic time and memory for a dotted key, so a very long one is refused unread.
_DEEP_KEY = re.compile(
    rf"""(?m)^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_NESTING}}}"""
)


def read_toml(data: bytes, hints: Hints) -> Content:
    return parse_toml(text_of(data, hints))


def parse_toml(text: str, first_line: int = 1) -> Content:
    if _DEEP_KEY.search(text):
        raise FileError("too-large", TOO_DEEP)
    try:
        return Content([_dates_as_text(tomllib.loads(text, parse_float=spelled_float))])
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        raise FileError(
            "syntax", f"is not valid TOML: {cause}", int(line[1]) + first_line - 1 if line else None
        ) from None


def _dates_as_text(value: Any) -> Any:
    if is_mapping(value):
        return {key: item if type(item) is str else _dates_as_text(item) for key, item in value.items()}
    if is_list(value):
        return [_dates_as_text(item) for item in value]
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, date | time) else value
