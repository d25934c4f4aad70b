"""TOML 1.1, with dates kept as text."""

import re
from datetime import date, time
from typing import Any

import tomli

from ...shared.records.fields import is_list, is_mapping
from ...shared.text import shortened
from ..problems import FileError
from .base import Content, Hints, spelled_float, text_of

# tomli quotes the key or character at fault, except where it quotes what it expected.
_QUOTED_INPUT = re.compile(r"""^((?:Expected|Unescaped) .*)| [('"].*[)'"]""")


def read_toml(data: bytes, hints: Hints) -> Content:
    return parse_toml(text_of(data, hints))


def parse_toml(text: str, first_line: int = 1) -> Content:
    try:
        return Content([_dates_as_text(tomli.loads(text, parse_float=spelled_float))])
    except tomli.TOMLDecodeError as error:
        cause = _QUOTED_INPUT.sub(r"\1", error.msg)
        raise FileError(
            "syntax",
            f"is not valid TOML: {cause}",
            error.lineno + first_line - 1,
            detail="" if cause == error.msg else shortened(error.msg, 200),
        ) from None
    except ValueError:
        raise FileError("syntax", "has a number with too many digits; quote it") from None


def _dates_as_text(value: Any) -> Any:
    if is_mapping(value):
        return {key: item if type(item) is str else _dates_as_text(item) for key, item in value.items()}
    if is_list(value):
        return [_dates_as_text(item) for item in value]
    return value.isoformat().replace("+00:00", "Z") if isinstance(value, date | time) else value
