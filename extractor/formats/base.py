"""What every format reader takes and gives."""

from dataclasses import dataclass, field
from typing import Any

import webencodings

from ...shared.format.model import Problem
from ..problems import FileError

MAX_NESTING = 200
TOO_DEEP = f"is nested over {MAX_NESTING} levels deep"


@dataclass(frozen=True)
class Hints:
    """What the mapping knows about the file."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    id_columns: tuple[str, ...] = ()
    named_columns: tuple[str, ...] = ()
    keep_spelling: bool = False


@dataclass
class Content:
    documents: list[Any]
    # The line of each item, when the one document is a list of rows.
    lines: list[int] | None = None
    problems: list[Problem] = field(default_factory=list[Problem])
    delimiter: str | None = None


def text_of(data: bytes, hints: Hints) -> str:
    try:
        text, _ = webencodings.decode(data, hints.encoding, errors="strict")
    except UnicodeDecodeError as error:
        raise FileError(
            "encoding",
            f"is not {error.encoding} text; save it as UTF-8, or set `encoding` (such as windows-1252)",
            data.count(b"\n", 0, error.start) + 1,
        ) from None
    if not text or text.isspace():
        raise FileError("empty", "is blank; delete the file if its records should go")
    return text


class Spelled:
    """A number that remembers how it was written (`1.10`, `008`), for ids and text fields."""

    text: str


class SpelledInt(Spelled, int):
    pass


class SpelledFloat(Spelled, float):
    pass


# JMESPath's functions tell types apart by the class's name.
SpelledInt.__name__, SpelledFloat.__name__ = "int", "float"


def spelled(number: int | float, text: str) -> int | float:
    if isinstance(number, int) and str(number) == text:
        return number
    remembering = SpelledInt(number) if isinstance(number, int) else SpelledFloat(number)
    remembering.text = text
    return remembering


def spelled_float(text: str) -> int | float:
    return spelled(float(text), text)


def as_written(value: object) -> str | None:
    """A scalar's text; None for null, lists and mappings."""
    if isinstance(value, str):
        return value
    if isinstance(value, Spelled):
        return value.text
    if isinstance(value, bool):
        return "true" if value else "false"
    return None if value is None or isinstance(value, dict | list | tuple | set) else str(value)
