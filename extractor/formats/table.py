"""Rows of cells -> records. The id column tells which row is the header."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from ...shared.format.model import Problem
from ...shared.records.fields import Record
from ...shared.text import a_few, counted, did_you_mean, shortened
from ..problems import FileError, problem
from .base import Content, Hints, quoted
from .regional import number_text

HEADER_SEARCH_ROWS = 50

# A row's first line, and its cells.
Row = tuple[int, list[str]]

# `#` alone is the name of a column of row numbers.
LOOKS_LIKE_COMMENT = re.compile(r"(?:#|//) *+[^,;|\t]")
TOTAL_WORDS = "totals?|totale|totaal|sum|summe|gesamt"
_TOTAL = re.compile(rf"(?i)\s*(grand )?({TOTAL_WORDS}):?\s*")
_MOST_COMMENT_ROWS = 1000


class Header(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str


class _Candidate(NamedTuple):
    header: Header
    # The most cells that a row above it fills, and the number of cells in the next row.
    filled_above: int
    width_below: int | None
    is_first: bool


def find_header(readings: Mapping[str, Iterable[Row]], hints: Hints) -> Header:
    """`readings` has the file's rows as each possible delimiter splits them."""
    candidates = [
        candidate
        for delimiter, rows in readings.items()
        for candidate in _candidates(_without_comments(top_rows(rows), hints.id_columns), delimiter)
    ]
    matching = [row.header for row in candidates if _could_be_header(row, hints.id_columns)]
    if not matching:
        raise _no_header([row.header for row in candidates], hints.id_columns)
    # A title can be the id column's name too, but it stands alone in its row.
    return min(matching, key=lambda row: (_is_title(row.cells), row.line, -len(row.cells)))


def _is_title(cells: list[str]) -> bool:
    """Unlike `,price`, which is how pandas and R head one column and its index."""
    return _filled(cells) < 2 and not (len(cells) == 2 and not cells[0])


def top_rows(rows: Iterable[Row]) -> list[Row]:
    """Those among which the header is. A licence in comments doesn't use them up."""
    top: list[Row] = []
    others = 0
    for row in rows:
        top.append(row)
        others += not _is_comment(row[1])
        if others == HEADER_SEARCH_ROWS or len(top) == _MOST_COMMENT_ROWS:
            break
    return top


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _is_comment(cells: list[str]) -> bool:
    return cells == ["#"] or bool(cells and LOOKS_LIKE_COMMENT.match(cells[0]))


def _without_comments(rows: list[Row], id_columns: tuple[str, ...]) -> list[Row]:
    """A row that starts with `#` can be the header itself, so the next ordinary row decides."""
    kept: list[Row] = []
    below: list[str] = []
    for line, cells in reversed(rows):
        if not _is_comment(cells):
            # Neither a blank row nor a title stands for the table.
            below = cells if _filled(cells) >= min(max(_filled(below), 1), 2) else below
        elif below and (_has_any(below, id_columns) if id_columns else _is_prose(cells, below)):
            continue
        kept.append((line, cells))
    return kept[::-1]


def _is_prose(comment: list[str], below: list[str]) -> bool:
    """Unlike `# id,name`, which is as wide as its table, is terse, and doesn't name the next row's cells."""
    is_wordy = len(comment[0].lstrip("#/").split()) > 1
    return len(comment) != len(below) or len(comment) == 1 or is_wordy or _has_any(comment, below)


def _has_any(cells: list[str], names: Iterable[str]) -> bool:
    return not set(map(_loose, names)).isdisjoint(map(_loose, cells))


def _candidates(top: list[Row], delimiter: str) -> Iterator[_Candidate]:
    rows = [(number, Header(*row, delimiter)) for number, row in enumerate(top) if _filled(row[1])]
    filled_above = 0
    for (number, row), below in zip_longest(rows, rows[1:]):
        yield _Candidate(row, filled_above, len(below[1].cells) if below else None, number == rows[0][0])
        # A blank row ends a preamble.
        filled_above = max(filled_above, _filled(row.cells)) if below and below[0] == number + 1 else 0


def _could_be_header(row: _Candidate, id_columns: tuple[str, ...]) -> bool:
    """Only the id column's exact name can pick a row that lies below one just as wide, such as `ID,Idaho`."""
    cells = row.header.cells
    if any(cell.strip() in id_columns for cell in cells):
        return True
    if row.filled_above >= _filled(cells):
        return False
    return _has_any(cells, id_columns) if id_columns else row.width_below == len(cells) or row.is_first


def _no_header(rows: list[Header], id_columns: tuple[str, ...]) -> FileError:
    if not rows:
        return FileError("header", "has no header row")
    first = max(rows, key=lambda row: (-row.line, len(row.cells)))
    cells = [shortened(cell.strip(), 30) for cell in first.cells]
    return FileError(
        "header",
        f"has no column `{'` or `'.join(id_columns)}` in its first {HEADER_SEARCH_ROWS} rows; check `id` and "
        f"`delimiter`, or set `columns` if it has no header.{did_you_mean(id_columns[0], cells)}",
        detail=f"it starts: {a_few(cells)}",
    )


def _loose(name: str) -> str:
    return " ".join(name.strip(' \t"\ufeff').replace("_", " ").split()).casefold()


def tabulate(header: Header, rows: Iterable[Row], hints: Hints) -> Content:
    """`rows` are those below the header, or all of them when the config gives the columns."""
    columns = [*hints.columns] or _columns(header, hints)
    unnamed = [index for index, name in enumerate(columns) if not name]
    ids = [name for name in columns if name in hints.id_columns]
    most = len(columns)
    fewest = 1 if hints.columns else max(index for index, name in enumerate(columns, 1) if name)
    # One cell clears nearly every row of being blank or the header again. The first could have a BOM.
    telling = fewest - 1
    suspects = {"", header.cells[telling].strip().lower(), columns[telling].lower()}
    names = [_loose(name) for name in columns if name]
    records: list[Record] = []
    lines: list[int] = []
    problems: list[Problem] = []
    for line, row in rows:
        if not fewest <= len(row) <= most or row[telling].strip().lower() in suspects:
            if not any(map(str.strip, row)) or _repeats_header(row, names):
                continue
            if len(row) < fewest or (_filled(row[most:]) if hints.columns else len(row) > most):
                problems.append(_bad_row(line, row, most, header.delimiter))
                continue
        record = dict(zip(columns, row))  # noqa: B905 (a keyword makes the call slower)
        records.append(_name_strays(record, row, unnamed) if unnamed else record)
        lines.append(line)
    if _ends_with_totals(records, ids or columns[:1]):
        records.pop()
        problems.append(
            problem("totals-row", "the last row adds up the others, so it is no record", lines.pop())
        )
    _trim(records, ids)
    if hints.nulls:
        _set_nulls(records, frozenset(hints.nulls))
    return Content([records], lines, problems, header.delimiter)


def _repeats_header(row: list[str], names: list[str]) -> bool:
    """In a table of one column, its name can just as well be a value."""
    return len(names) > 1 and _loose(row[0]) in ("", names[0]) and [*filter(None, map(_loose, row))] == names


def _bad_row(line: int, row: list[str], width: int, delimiter: str) -> Problem:
    cause = f"the row has {counted(len(row), 'cell')} and the header {width}; check its separators and quotes"
    text = delimiter.join(row)
    return problem("bad-row", cause, line, marks=[text], detail=quoted(text))


def _columns(header: Header, hints: Hints) -> list[str]:
    """Columns that the config names take its spelling, so that a change of case changes nothing."""
    names = [cell.strip().lstrip("\ufeff") for cell in header.cells]
    spellings = {_loose(name): name for name in hints.named_columns if name not in names}
    names = [name if name in hints.named_columns else spellings.get(_loose(name), name) for name in names]
    numbers: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if name and numbers.setdefault(name, number) != number:
            cause = f"has the same name for columns {numbers[name]} and {number}; rename one"
            raise FileError("header", cause, header.line, detail=quoted(name))
    if not numbers:
        raise FileError("header", "has no header row", header.line)
    return names


def _name_strays(record: Record, row: list[str], unnamed: list[int]) -> Record:
    """Spreadsheets pad rows with nameless columns. A value in one is kept under the column's number."""
    record.pop("", None)
    strays = (i for i in unnamed[: len(row)] if i < len(row) and row[i].strip())
    return {f"column_{i + 1}": row[i] for i in strays} | record


def _trim(records: list[Record], id_columns: list[str]) -> None:
    """A stray space would make another entity."""
    for column in id_columns:
        for record in records:
            if (cell := record.get(column)) and len(cell.strip()) != len(cell):
                record[column] = cell.strip()


def _set_nulls(records: list[Record], markers: frozenset[str]) -> None:
    for record in records:
        if not markers.isdisjoint(map(str.strip, record.values())):
            record.update({name: None for name, cell in record.items() if cell.strip() in markers})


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
