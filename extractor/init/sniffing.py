"""How a file is read, going by its first lines where its extension says too little."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...shared.records.fields import Record
from ..formats import FORMATS, FormatName, format_of
from ..formats.base import Content, Hints
from ..problems import FileError
from .headers import NEARLY_ALL, Table, as_table, column_names, has_header, widest_table

TOP_BYTES = 200_000
TOP_ROWS = 500
# An item of a list is a name or an address. A longer line is prose or code.
MOST_WORDS_IN_AN_ITEM = 4
FALLBACK_ENCODING = "windows-1252"

_COMMENT_PREFIXES = ("#", "//", ";", "!")
_OPENINGS: dict[FormatName, re.Pattern[str]] = {
    "markdown": re.compile(r"(?s)(---|\+\+\+)[ \t]*\r?\n.*?\n\1[ \t]*\r?\n"),
    "json": re.compile(r'\s*(\{\s*"|\[\s*["{\[])'),
    "xml": re.compile(r"\s*<\?xml"),
    "yaml": re.compile(r"(#.*\n|\s*\n)*+(---\s*\n|(- )?[\w-]+:( .*)?\r?\n *(- )?[\w-]+:\s)"),
}
_CODE_OR_PROSE = re.compile(r"[{}();=:,]$|\s=\s|\s\s|\t")


class Reading(NamedTuple):
    """The keys that say how a file is read."""

    format: FormatName
    encoding: str | None = None
    comment: str | None = None
    columns: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()

    def read(self, data: bytes) -> Content:
        if data.startswith(b"version https://git-lfs."):
            raise FileError("lfs-pointer", "is a Git LFS pointer")
        hints = Hints(
            encoding=self.encoding,
            comment=self.comment,
            columns=self.columns,
            texts=self.texts,
            lists=self.lists,
            keep_spelling=True,
        )
        try:
            return FORMATS[self.format].read(data, hints)
        except ValueError:
            raise FileError("syntax", "has a value that can't be read") from None

    def keys(self, paths: list[str]) -> Record:
        """Less those that go without saying for these files."""
        keys: Record = {key: value for key, value in self._asdict().items() if value}
        if all(format_of(path) == self.format for path in paths):
            del keys["format"]
        return keys | {key: [*keys[key]] for key in ("columns", "texts", "lists") if key in keys}


def readings(path: str, data: bytes) -> Iterator[Reading]:
    """Those worth a try, the likeliest first. None for prose, code and binary files."""
    named = format_of(path)
    if named in ("xlsx", "xml"):
        yield Reading(named)
        return
    has_utf16_mark = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = data[:TOP_BYTES].decode("utf-16" if has_utf16_mark else "utf-8-sig", errors="replace")
    encoding = None if has_utf16_mark or _is_utf8(data) else FALLBACK_ENCODING
    if named in ("csv", "tsv"):
        top = _Top.of(text)
        yield _table_reading(named, widest_table(top.lines), top)._replace(encoding=encoding)
    elif named and named != "lines":
        yield Reading(named, encoding)
        if named == "json":
            yield Reading("json5", encoding)
    elif "\0" not in text and not text.startswith("#!"):
        yield from (reading._replace(encoding=encoding) for reading in _by_content(text))


def without_false_header(reading: Reading, content: Content) -> Reading:
    """For a workbook, whose first row shows only once it is read."""
    records: list[Record] = content.documents[0][:TOP_ROWS]
    rows = [[*record] for record in records[:1]] + [[cell or "" for cell in row.values()] for row in records]
    return reading if has_header(rows) else reading._replace(columns=column_names(Table(",", rows), ""))


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


class _Top(NamedTuple):
    """A file's first lines, less the blank ones and the comments."""

    lines: list[str]
    comment: str | None
    last_comment: str

    @classmethod
    def of(cls, text: str) -> "_Top":
        lines = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
        lines = lines[:-1] if len(text) > TOP_BYTES // 2 and len(lines) > 1 else lines  # It may be cut.
        prefix = next((mark for mark in _COMMENT_PREFIXES if lines and lines[0].startswith(mark)), None)
        kept = [line for line in lines if not (prefix and line.startswith(prefix))]
        above = lines[lines.index(kept[0]) - 1].removeprefix(prefix) if prefix and kept else ""
        return cls(kept[:TOP_ROWS], prefix, above)


def _by_content(text: str) -> Iterator[Reading]:
    for name, opening in _OPENINGS.items():
        if opening.match(text):
            yield Reading(name)
    top = _Top.of(text)
    if table := as_table(top.lines):
        yield _table_reading("tsv" if table.delimiter == "\t" else "csv", table, top)
    elif top.lines and sum(map(_is_item, top.lines)) >= NEARLY_ALL * len(top.lines):
        yield Reading("lines", comment=None if top.comment == "#" else top.comment)


def _is_item(line: str) -> bool:
    return line.startswith("#") or (
        len(line.split()) <= MOST_WORDS_IN_AN_ITEM and not _CODE_OR_PROSE.search(line.rstrip())
    )


def _table_reading(name: FormatName, table: Table, top: _Top) -> Reading:
    if has_header(table.rows):
        return Reading(name, comment=top.comment if table.rows else None)
    return Reading(name, comment=top.comment, columns=column_names(table, top.last_comment))
