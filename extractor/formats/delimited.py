"""CSV and TSV: text -> rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from ...shared.records.storable import MAX_RECORD_BYTES
from ..problems import FileError
from .base import Content, Hints, refuse_nul, text_of
from .table import LOOKS_LIKE_COMMENT, Header, Row, find_header, tabulate, top_rows

DELIMITERS = ",;\t|"

_CHUNK_CHARACTERS = 65_536
_QUOTED = r'"(?:[^"]++|"")*+"'
# Between tabs: a cell that starts with a quote, unless it simply ends with one too.
_ODD_CELL = re.compile(r'"(?<![^\t\n]")(?!(?:[^"\t\n]++|"")*+"(?![^\t\n]))[^\t\n]*+')
_QUOTED_CELL = re.compile(rf"{_QUOTED}(?![^\t\n])")

# No record can hold more, and a stray quote then costs no more than this.
csv.field_size_limit(MAX_RECORD_BYTES)


def read_csv(data: bytes, hints: Hints) -> Content:
    return _read(text_of(data, hints), hints, hints.delimiter or DELIMITERS)


def read_tsv(data: bytes, hints: Hints) -> Content:
    return _read(text_of(data, hints), hints, hints.delimiter or "\t" + DELIMITERS.replace("\t", ""))


def _read(text: str, hints: Hints, delimiters: str) -> Content:
    header = _header(text, hints, delimiters)
    # A preamble needn't be valid CSV.
    start = sum(map(len, islice(_lines(text), header.line - 1)))
    text = text[start:]
    # Spaces around the cells are layout, when the header shows that the file is typed like that.
    if len(header.cells) > 1 and any(cell != cell.strip(" \t") for cell in header.cells):
        text = _unpadded(text, header.delimiter)
    if header.delimiter == "\t" and '"' in text:
        width = len(hints.columns or header.cells)
        text = "".join(_with_literal_quotes(text, range(1 if hints.columns else width, width + 1)))
    rows = _rows(text, header, hints.comment)
    if not hints.columns:
        header = header._replace(cells=next(rows)[1])
    return tabulate(header, rows, hints)


def _header(text: str, hints: Hints, delimiters: str) -> Header:
    readings = {delimiter: _lenient_rows(text, delimiter, hints.comment) for delimiter in delimiters}
    if not hints.columns:
        try:
            return find_header(readings, hints)
        except FileError:
            refuse_nul(text)
            raise
    refuse_nul(text)
    tops = {
        delimiter: [cells for _, cells in top_rows(rows) if cells] for delimiter, rows in readings.items()
    }
    width = len(hints.columns)
    best = max(tops, key=lambda mark: sum(len(row) > 1 and not any(row[width:]) for row in tops[mark]))
    return Header(1, tops[best][0] if tops[best] else [""], best)


def _lines(text: str) -> Iterator[str]:
    """A StringIO takes four bytes for each character, so each gets only a piece."""

    def pieces() -> Iterator[io.StringIO]:
        start = 0
        while start < len(text):
            end = text.find("\n", start + _CHUNK_CHARACTERS) + 1 or len(text)
            yield io.StringIO(text[start:end])
            start = end

    return chain.from_iterable(pieces())


def _lenient_rows(text: str, delimiter: str, comment: str | None) -> Iterator[Row]:
    """For finding the header. A quote in a comment opens no cell."""
    lines, number = _lines(text), 1
    with suppress(csv.Error):
        for line in lines:
            reader = csv.reader(
                [line] if LOOKS_LIKE_COMMENT.match(line) else chain([line], lines), delimiter=delimiter
            )
            if not (comment and line.lstrip(" ").startswith(comment)):
                yield number, next(reader)
            number += reader.line_num or 1


def _rows(text: str, header: Header, comment: str | None) -> Iterator[Row]:
    line = header.line

    def uncommented(prefix: str) -> Iterator[str]:
        for number, content in enumerate(_lines(text), header.line):
            # Any other line than a row's first is inside a quoted cell.
            yield "\n" if number == line and content.lstrip(" ").startswith(prefix) else content

    reader = csv.reader(
        uncommented(comment) if comment else _lines(text), delimiter=header.delimiter, strict=True
    )
    first_line = line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        limit = f"{MAX_RECORD_BYTES // 1_000_000} million characters"
        cause = f"has a quote that is stray or never closed, or a cell of over {limit}"
        raise FileError("syntax", cause, line) from None


def _unpadded(text: str, delimiter: str) -> str:
    """Spaces inside quotes stay."""
    if '"' not in text:  # The usual `a, b` needs no pattern, which is slow.
        text = text.replace(f"{delimiter} ", delimiter)
        edges = (f"{delimiter} ", f" {delimiter}", " \n", "\n ", "\t")
        if not any(map(text.__contains__, edges)) and " " not in (text[0], text[-1]):
            return text
    space, edge = "[ ]" if delimiter == "\t" else r"[ \t]", rf"[^{re.escape(delimiter)}\n]"
    padding = re.compile(
        rf'(?=[ \t"])(?:(?<!{edge})(?:{space}*+({_QUOTED}){space}*+(?!{edge})|{space}++)'
        rf"|(?<!{space}){space}++(?!{edge}))"
    )
    return "".join(filter(None, padding.split(text)))


def _with_literal_quotes(text: str, widths: range) -> Iterator[str]:
    """Between tabs a quote is often just a character: an inch mark, a ditto, `"Weird Al" Yankovic`.

    Such cells get the quoting that a spreadsheet would have given them.
    """
    known_end, known_is_row = -1, False

    def is_row(offset: int) -> bool:
        """Whether the line there has a row's cells by itself."""
        nonlocal known_end, known_is_row
        if offset > known_end:
            known_end = end if (end := text.find("\n", offset)) >= 0 else len(text)
            known_is_row = text.count("\t", text.rfind("\n", 0, offset) + 1, known_end) + 1 in widths
        return known_is_row

    done = position = 0
    while cell := _ODD_CELL.search(text, position):
        position = cell.end()
        if closed := _QUOTED_CELL.match(text, cell.start()):
            if not ("\t" in closed[0] and is_row(cell.start()) and is_row(closed.end())):
                position = closed.end()
                continue
        elif cell[0] != '"' and '"' not in cell[0][1:]:
            continue  # It looks like a quoted cell that was cut off, and the reader says so.
        yield text[done : cell.start()] + '"' + cell[0].replace('"', '""') + '"'
        done = position
    yield text[done:]
