"""What every format reader takes and gives.

A problem's cause goes into a log that can't forget, so it quotes nothing of the file. Its `detail` may.
"""

import re
from io import IncrementalNewlineDecoder
from typing import Any

import webencodings
from msgspec import Struct, field

from ...shared.format.model import Problem
from ...shared.text import shortened
from ..problems import FileError, problem

MAX_NESTING = 200
TOO_DEEP = f"is nested over {MAX_NESTING} levels deep"
OUT_OF_MEMORY = "needs more memory than the run has; split the file, or allow more"
BLANK = "is blank; delete the file if its records should go"

_CONFLICT = re.compile(r"<<<<<<< (?<![^\n].{8})")


class Hints(Struct, frozen=True):
    """What the mapping knows about the file."""

    encoding: str | None = None
    delimiter: str | None = None
    id_columns: tuple[str, ...] = ()
    named_columns: tuple[str, ...] = ()
    keep_spelling: bool = False
    columns: tuple[str, ...] = ()
    nulls: tuple[str, ...] = ()
    # None is the format's own default, and "" is no comments.
    comment: str | None = None
    sheet: str | None = None
    lists: tuple[str, ...] = ()
    # The one key at the top that the mapping looks at. The others' values needn't be built.
    only: str | None = None
    texts: tuple[str, ...] = ()
    records: tuple[str, ...] = ()
    # The file is a record or a list of them, and nothing makes them smaller before they are stored.
    stored_whole: bool = False


class Content(Struct):
    documents: list[Any]
    # The line of each item, when the one document is a list of rows.
    lines: list[int] | None = None
    problems: list[Problem] = field(default_factory=list[Problem])
    delimiter: str | None = None


def text_of(data: bytes, hints: Hints) -> str:
    """The file's text, with every kind of line end as LF."""
    try:
        text, _ = webencodings.decode(data, hints.encoding or "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise FileError(
            "encoding",
            f"is not {error.encoding} text; save it as UTF-8, or set `encoding` (such as windows-1252)",
            max(data.count(end, 0, error.start) for end in (b"\n", b"\r")) + 1,
        ) from None
    if not text or text.isspace():
        raise FileError("empty", BLANK)
    return IncrementalNewlineDecoder(None, translate=True).decode(text, final=True) if "\r" in text else text


def plain_text_of(data: bytes, hints: Hints) -> str:
    """For formats that have so little syntax that they would take any damage for data."""
    text = text_of(data, hints)
    refuse_nul(text)
    if conflict := _CONFLICT.search(text):
        raise FileError("syntax", "has a merge conflict; resolve it", line_at(text, conflict.start()))
    return text


def lines_of(text: str) -> list[str]:
    """Files that were joined have a BOM each."""
    return text.replace("\n\ufeff", "\n").split("\n")


def refuse_nul(text: str) -> None:
    if "\0" in text[:100]:
        raise FileError(
            "encoding", "holds NUL bytes; if it is UTF-16 without a BOM, set `encoding: utf-16le`", 1
        )


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def near(text: str, offset: int) -> str:
    """A `detail` that shows the text at an error."""
    shown = text[offset : offset + 30].partition("\n")[0].strip()
    return f"at `{shown}`" if shown else ""


def quoted(text: str) -> str:
    return f"`{shortened(text)}`"


def repeated_key(key: str, line: int | None) -> Problem:
    return problem("repeated-key", "repeats a key; the last one wins", line, detail=quoted(key))


class Spelled:
    """A number that remembers how it was written (`1.10`, `008`), for ids and text fields."""

    text: str


class SpelledInt(Spelled, int):
    pass


class SpelledFloat(Spelled, float):
    pass


class NumberText(str):
    """A spreadsheet's number. It is text like any cell, but `decimal_mark` doesn't apply to it."""


# JMESPath's functions tell types apart by the class's name.
SpelledInt.__name__, SpelledFloat.__name__, NumberText.__name__ = "int", "float", "str"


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
