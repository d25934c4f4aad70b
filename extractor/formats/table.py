"""CSV and TSV. The id column tells which row is the header and what separates its cells."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from ...shared.format.model import Problem
from ...shared.records.fields import Record
from ...shared.text import a_few, counted, did_you_mean, shortened
from ..problems import FileError, problem
from .base import Content, Hints, text_of
from .regional import number_text

HEADER_SEARCH_ROWS = 50
DELIMITERS = ",;\t|"

_QUOTED_CELL = re.compile(r'(?m)(^|\t)"([^"\t]|"")*+"?(\t|$)')
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|totale|totaal|sum|summe|gesamt):?\s*")

csv.field_size_limit(2**31 - 1)


class _Header(NamedTuple):
    cells: list[str]
    rows_before: int
    delimiter: str
    # The most cells that a row above it fills, and the number of cells in the next row.
    filled_above: int
    width_below: int | None
    is_first: bool


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def read_csv(data: bytes, hints: Hints) -> Content:
    return _read(text_of(data, hints), hints, hints.delimiter or DELIMITERS)


def read_tsv(data: bytes, hints: Hints) -> Content:
    return _read(text_of(data, hints), hints, hints.delimiter or "\t" + DELIMITERS.replace("\t", ""))


def _read(text: str, hints: Hints, delimiters: str) -> Content:
    stream = io.StringIO(text, newline=None)
    header = _find_header(stream, hints, delimiters)
    try:
        return _rows(stream, header, hints, csv.QUOTE_MINIMAL)
    except FileError:
        if header.delimiter != "\t" or _QUOTED_CELL.search(stream.getvalue()):
            raise
    # Between tabs a quote is often just a character, as in `"Weird Al" Yankovic`.
    return _rows(stream, header, hints, csv.QUOTE_NONE)


def _rows(stream: io.StringIO, header: _Header, hints: Hints, quoting: int) -> Content:
    # `a, b, c` is a way of typing the separator, when the header shows it.
    padded = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    reader = _reader(stream, header.delimiter, strict=True, skipinitialspace=padded, quoting=quoting)
    records: list[Record] = []
    lines: list[int] = []
    problems: list[Problem] = []
    line = 0
    try:
        columns = _columns(next(islice(reader, header.rows_before, None)), hints, reader.line_num)
        unnamed = [index for index, name in enumerate(columns) if not name]
        most = len(columns)
        fewest = max(index for index, name in enumerate(columns, 1) if name)
        line = reader.line_num
        for row in reader:
            if any(map(str.strip, row)):
                if fewest <= len(row) <= most:
                    record = dict(zip(columns, row, strict=False))
                    records.append(_name_strays(record, row, unnamed) if unnamed else record)
                    lines.append(line + 1)
                else:
                    cause = (
                        f"the row has {counted(len(row), 'cell')} and the header {most}; check its "
                        "separators and quotes"
                    )
                    problems.append(problem("bad-row", cause, line + 1))
            line = reader.line_num
    except (csv.Error, StopIteration) as error:
        raise FileError("syntax", f"has a quote that is stray or never closed ({error})", line + 1) from None
    if _ends_with_totals(records, [name for name in columns if name in hints.id_columns] or columns[:1]):
        records.pop()
        problems.append(
            problem("totals-row", "the last row adds up the others, so it is no record", lines.pop())
        )
    return Content([records], lines, problems, header.delimiter)


def _reader(stream: io.StringIO, delimiter: str, **options: Any) -> Any:
    stream.seek(0)
    return csv.reader(stream, delimiter=delimiter, **options)


def _candidates(stream: io.StringIO, delimiters: str) -> Iterator[_Header]:
    for delimiter in delimiters:
        reader: Iterator[list[str]] = _reader(stream, delimiter)
        rows = [row for row in enumerate(islice(reader, HEADER_SEARCH_ROWS)) if _filled(row[1])]
        filled_above = 0
        for (number, cells), below in zip_longest(rows, rows[1:]):
            yield _Header(
                cells, number, delimiter, filled_above, len(below[1]) if below else None, number == rows[0][0]
            )
            # A blank row ends a preamble.
            filled_above = max(filled_above, _filled(cells)) if below and below[0] == number + 1 else 0


def _could_be_header(row: _Header, id_columns: tuple[str, ...]) -> bool:
    """Only the id column's exact name can pick a row that lies below one just as wide, such as `ID,Idaho`."""
    if any(cell.strip() in id_columns for cell in row.cells):
        return True
    if row.filled_above >= _filled(row.cells):
        return False
    if id_columns:
        return not set(map(_loose, id_columns)).isdisjoint(map(_loose, row.cells))
    return row.width_below == len(row.cells) or row.is_first


def _find_header(stream: io.StringIO, hints: Hints, delimiters: str) -> _Header:
    candidates = list(_candidates(stream, delimiters))
    matching = [row for row in candidates if _could_be_header(row, hints.id_columns)]
    if not matching and "\0" in stream.getvalue()[:100]:
        raise FileError(
            "encoding", "holds NUL bytes; if it is UTF-16 without a BOM, set `encoding: utf-16le`", 1
        )
    if not matching:
        widest = max(candidates, key=lambda row: (-row.rows_before, len(row.cells)), default=None)
        cells = [shortened(cell.strip(), 30) for cell in widest.cells] if widest else []
        hint = did_you_mean("".join(hints.id_columns[:1]), cells) or f" It starts: {a_few(cells)}"
        names = "` or `".join(hints.id_columns)
        raise FileError(
            "header",
            f"has no column `{names}` in its first {HEADER_SEARCH_ROWS} rows; check `id` and "
            f"`delimiter`.{hint}",
        )
    # A title can be the id column's name too, but it stands alone in its row.
    return min(
        matching,
        key=lambda row: (_filled(row.cells) < 2, row.rows_before, -len(row.cells)),
    )


def _loose(name: str) -> str:
    return " ".join(name.strip(' \t"\ufeff').replace("_", " ").split()).casefold()


def _columns(cells: list[str], hints: Hints, line: int) -> list[str]:
    """Columns that the config names take its spelling, so that a change of case changes nothing."""
    names = [cell.strip().lstrip("\ufeff") for cell in cells]
    spellings = {_loose(name): name for name in hints.named_columns if name not in names}
    names = [name if name in hints.named_columns else spellings.get(_loose(name), name) for name in names]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise FileError("header", f"has two columns named `{repeated[0]}`; rename one", line)
    if not any(names):
        raise FileError("header", "has no header row", line)
    return names


def _name_strays(record: Record, row: list[str], unnamed: list[int]) -> Record:
    """Spreadsheets pad rows with nameless columns. A value in one is kept under the column's number."""
    record.pop("", None)
    return {f"column_{i + 1}": row[i] for i in unnamed if i < len(row) and row[i].strip()} | record


def _ends_with_totals(records: list[Record], id_columns: list[str]) -> bool:
    """The label alone proves nothing, since a record can be called Total. A column has to add up too."""
    last: Record = records[-1] if len(records) > 2 else {}
    ids = [last.get(column, "").strip() for column in id_columns]
    if not any(map(_TOTAL.fullmatch, last.values())) or not all(
        map(_TOTAL.fullmatch, [cell for cell in ids if cell])
    ):
        return False
    for column in last:
        with suppress(ValueError, ArithmeticError):
            *parts, total = (_amount(record.get(column, "")) for record in records)
            if total and math.isclose(sum(parts), total, abs_tol=0.01):
                return True
    return False


def _amount(cell: str) -> float:
    return float(number_text(cell.strip() or "0", None, whole="," in cell[-4:-3], commas_likely=False))
