"""Cutting a file into its records as raw bytes, and making a smaller file of some of them."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ...shared.records.storable import top_level
from .table import HEADER_SEARCH_ROWS, LOOKS_LIKE_COMMENT, TOTAL_WORDS

_decode_list = msgspec.json.Decoder(list[Raw]).decode
_decode_either = msgspec.json.Decoder(list[Raw] | dict[str, Raw]).decode


class Pieces(NamedTuple):
    """Each may be a record. Whether they are is for the format's own reader to show."""

    items: Sequence[Any]
    # Each item's key, where the records are a mapping's entries.
    keys: Sequence[str] | None
    # Takes the numbers of some items, in order.
    assemble: Callable[[list[int]], bytes]
    # A reader looks at so many of the first items to learn how to read the rest.
    leading: int = 0

    def identities(self, start: int, end: int) -> list[Hashable]:
        spelled = map(bytes, self.items[start:end])
        return list(spelled if self.keys is None else zip(self.keys[start:end], spelled, strict=True))


def split_json(data: bytes, key: str | None, by_key: bool) -> Pieces | None:
    """`key` is the one at the top that holds the records."""
    try:
        inner = top_level(data.decode())[key] if key else data
        found = _decode_either(inner) if by_key else _decode_list(inner)
    except (msgspec.DecodeError, KeyError, UnicodeError, RecursionError):
        return None
    items, keys = (found, None) if isinstance(found, list) else ([*found.values()], [*found])

    def assemble(numbers: list[int]) -> bytes:
        value = [items[n] for n in numbers] if keys is None else {keys[n]: items[n] for n in numbers}
        return msgspec.json.encode({key: value} if key else value)

    return Pieces(items, keys, assemble)


def _joined(lines: list[bytes], numbers: list[int]) -> bytes:
    return b"\n".join([*map(lines.__getitem__, numbers), b""])


def split_lines(data: bytes, key: str | None, by_key: bool) -> Pieces | None:
    lines = data.split(b"\n")
    while lines and lines[-1] in (b"", b"\r"):
        lines.pop()
    # A NUL is the sign of UTF-16, in which a line doesn't end with one byte.
    return None if key or not lines or 0 in lines[0] else Pieces(lines, None, partial(_joined, lines), 1)


def split_table(data: bytes, key: str | None, by_key: bool) -> Pieces | None:
    if (pieces := split_lines(data, key, by_key)) is None:
        return None
    top = pieces.items[: HEADER_SEARCH_ROWS + 1]
    depends_on_other_rows = (
        # Comments don't count among the rows in which the header is looked for.
        any(LOOKS_LIKE_COMMENT.match(line.decode(errors="replace").lstrip('\ufeff" ')) for line in top)
        # Between tabs, what a quote means shows only further on.
        or (any(9 in line for line in top) and 34 in data)
        or re.search(rf"(?i)\b(?:{TOTAL_WORDS})\b", pieces.items[-1].decode(errors="replace"))
    )
    return None if depends_on_other_rows else pieces._replace(leading=len(top))
