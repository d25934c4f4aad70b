"""Find a table's header, and turn its rows of cells into records. CSV, TSV and workbooks share this.

Titles and comments may stand above the header, so the header is recognised by the id column's name.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from ...shared.format.model import Problem
from ...shared.records.fields import Record
from ...shared.text import did_you_mean, format_list, pluralize, shorten
from ..problems import FileError, make_problem
from .base import FileContent, ReadHints, quote
from .regional import normalise_number

HEADER_SEARCH_ROWS = 50

# The number of the line on which a row starts, and the row's cells.
TableRow = tuple[int, list[str]]

# A cell with `#` alone doesn't match, since that is a usual name for a column of row numbers.
LOOKS_LIKE_COMMENT = re.compile(r"(?:#|//) *+[^,;|\t]")
TOTAL_WORDS = "totals?|totale|totaal|sum|summe|gesamt"
_TOTAL = re.compile(rf"(?i)\s*(grand )?({TOTAL_WORDS}):?\s*")
_MAX_ROWS_WITH_COMMENTS = 1000


class TableHeader(NamedTuple):
    """A table's header row: its line number, its cells, and the delimiter that split it into those cells."""

    line: int
    cells: list[str]
    delimiter: str


def find_header(rows_by_delimiter: Mapping[str, Iterable[TableRow]], hints: ReadHints) -> TableHeader:
    """Return the header among a table's top rows, or raise FileError if no row can be the header.

    `rows_by_delimiter` has the file's rows as each possible delimiter splits them. Of the rows that could be
    the header, the earliest wins, with the delimiter that gives it the most cells.
    """
    candidates: list[TableHeader] = []
    matching: list[TableHeader] = []
    for delimiter, rows in rows_by_delimiter.items():
        top = [TableHeader(*row, delimiter) for row in _drop_comments(top_rows(rows), hints.id_columns)]
        candidates += top
        matching += _possible_headers(top, hints.id_columns)
    if not matching:
        raise _no_header_error([row for row in candidates if _count_filled(row.cells)], hints.id_columns)
    # A title can be the id column's name too, but it stands alone in its row.
    return min(matching, key=lambda row: (_is_title(row.cells), row.line, -len(row.cells)))


def _is_title(cells: list[str]) -> bool:
    """Return whether a row has at most one filled cell, as a title does.

    `,price` is no title: that is how pandas and R head one column and its index.
    """
    return _count_filled(cells) < 2 and not (len(cells) == 2 and not cells[0])


def top_rows(rows: Iterable[TableRow]) -> list[TableRow]:
    """Return the first rows, in which the header is sought.

    Comments don't count towards HEADER_SEARCH_ROWS, so that a long licence doesn't hide the header.
    """
    top: list[TableRow] = []
    non_comments = 0
    for row in rows:
        top.append(row)
        non_comments += not _is_comment(row[1])
        if non_comments == HEADER_SEARCH_ROWS or len(top) == _MAX_ROWS_WITH_COMMENTS:
            break
    return top


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _is_comment(cells: list[str]) -> bool:
    return cells == ["#"] or bool(cells and LOOKS_LIKE_COMMENT.match(cells[0]))


def _drop_comments(rows: list[TableRow], id_columns: tuple[str, ...]) -> list[TableRow]:
    """Return the rows without those that are surely comments.

    A row that starts with `#` can be the header itself, so the next ordinary row decides. The row is a
    comment if that next row has the id column or, where no id column is known, if the row reads like prose.
    """
    kept: list[TableRow] = []
    below: list[str] = []
    for line, cells in reversed(rows):
        if not _is_comment(cells):
            # A blank row is never the row to compare with, and a title doesn't replace a fuller row.
            if _count_filled(cells) >= (2 if _count_filled(below) >= 2 else 1):
                below = cells
        elif below and (_has_any_name(below, id_columns) if id_columns else _is_prose(cells, below)):
            continue
        kept.append((line, cells))
    return kept[::-1]


def _is_prose(comment: list[str], below: list[str]) -> bool:
    """Return whether a row that starts like a comment is one, judging by the ordinary row below it.

    A header such as `# id,name` is as wide as its table, is terse, and shares no cell with the next row.
    """
    is_wordy = len(comment[0].lstrip("#/").split()) > 1
    return len(comment) != len(below) or len(comment) == 1 or is_wordy or _has_any_name(comment, below)


def _has_any_name(cells: list[str], names: Iterable[str]) -> bool:
    """Return whether any cell equals one of the names, once both are normalised."""
    return not set(map(_normalise_name, names)).isdisjoint(map(_normalise_name, cells))


def _possible_headers(top: list[TableHeader], id_columns: tuple[str, ...]) -> Iterator[TableHeader]:
    """Yield each of the top rows that can be the header.

    A row can if it has an id column's exact name. Otherwise it must be fuller than the rows above it, back to
    the nearest blank row, so that a data row such as `ID,Idaho` isn't taken. It must then also have an id
    column's name in another spelling. Where no id column is known, it must instead be the first row, or be as
    wide as the next.
    """
    non_blank = [row for row in top if any(map(str.strip, row.cells))]
    width_below = {row.line: len(below.cells) for row, below in pairwise(non_blank)}
    filled_above = 0
    for row in top:
        filled = _count_filled(row.cells)
        if filled and any(cell.strip() in id_columns for cell in row.cells):
            yield row
        elif filled > filled_above:
            starts_table = row is non_blank[0] or width_below.get(row.line) == len(row.cells)
            if _has_any_name(row.cells, id_columns) or (starts_table and not id_columns):
                yield row
        filled_above = max(filled_above, filled) if filled else 0


def _no_header_error(rows: list[TableHeader], id_columns: tuple[str, ...]) -> FileError:
    if not rows:
        return FileError("header", "has no header row")
    first = max(rows, key=lambda row: (-row.line, len(row.cells)))
    cells = [shorten(cell.strip(), 30) for cell in first.cells]
    return FileError(
        "header",
        f"has no column `{'` or `'.join(id_columns)}` in its first {HEADER_SEARCH_ROWS} rows; check `id` and "
        f"`delimiter`, or set `columns` if it has no header.{did_you_mean(id_columns[0], cells)}",
        detail=f"it starts: {format_list(cells)}",
    )


def _normalise_name(name: str) -> str:
    """Return a column's name in a form that ignores letter case, outer quotes, spacing and underscores."""
    return " ".join(name.strip(' \t"\ufeff').replace("_", " ").split()).casefold()


def table_to_records(header: TableHeader, rows: Iterable[TableRow], hints: ReadHints) -> FileContent:
    """Return a dict for each row, by column name, with the rows' line numbers and problems.

    `rows` are those below the header, or all rows when the config gives the columns. Blank rows and repeats
    of the header are skipped. A row with the wrong number of cells, or a last row of totals, is skipped with
    a problem.
    """
    columns = [*hints.columns] or _name_columns(header, hints)
    unnamed = [index for index, name in enumerate(columns) if not name]
    id_columns = [name for name in columns if name in hints.id_columns]
    max_cells = len(columns)
    # A row must reach the header's last named column. With columns from the config, it may end anywhere,
    # and may have blank cells beyond them.
    min_cells = 1 if hints.columns else max(index for index, name in enumerate(columns, 1) if name)
    # For speed, only one cell is looked at to rule out that a row is blank or repeats the header. It is the
    # last cell that a row must have, since the first could have a BOM.
    probe = min_cells - 1
    suspicious_cells = {"", header.cells[probe].strip().lower(), columns[probe].lower()}
    header_names = [_normalise_name(name) for name in columns if name]
    records: list[Record] = []
    lines: list[int] = []
    problems: list[Problem] = []
    for line, row in rows:
        if not min_cells <= len(row) <= max_cells or row[probe].strip().lower() in suspicious_cells:
            if not any(map(str.strip, row)) or _repeats_header(row, header_names):
                continue
            is_too_long = _count_filled(row[max_cells:]) if hints.columns else len(row) > max_cells
            if len(row) < min_cells or is_too_long:
                problems.append(_bad_row_problem(line, row, max_cells, header.delimiter))
                continue
        record = dict(zip(columns, row))  # noqa: B905 (a keyword makes the call slower)
        records.append(_name_unnamed_cells(record, row, unnamed) if unnamed else record)
        lines.append(line)
    if _ends_with_totals(records, id_columns or columns[:1]):
        records.pop()
        cause = "the last row adds up the others, so it is no record"
        problems.append(make_problem("totals-row", cause, lines.pop()))
    _trim_id_cells(records, id_columns)
    if hints.nulls:
        _set_nulls(records, frozenset(hints.nulls))
    return FileContent([records], lines, problems, header.delimiter)


def _repeats_header(row: list[str], names: list[str]) -> bool:
    """Return whether a row repeats the header, whose normalised names are given.

    That is never so in a table of one column, where the name can just as well be a value.
    """
    if len(names) < 2 or _normalise_name(row[0]) not in ("", names[0]):
        return False
    return [*filter(None, map(_normalise_name, row))] == names


def _bad_row_problem(line: int, row: list[str], width: int, delimiter: str) -> Problem:
    cells = pluralize(len(row), "cell")
    cause = f"the row has {cells} and the header {width}; check its separators and quotes"
    text = delimiter.join(row)
    return make_problem("bad-row", cause, line, row_keys=[text], detail=quote(text))


def _name_columns(header: TableHeader, hints: ReadHints) -> list[str]:
    """Return each column's name, or "" for an unnamed one. Raise FileError if a name repeats or none exists.

    A column that the config names takes the config's spelling, so that a change of case changes no record.
    """
    names = [cell.strip().lstrip("\ufeff") for cell in header.cells]
    configured_names = {_normalise_name(name): name for name in hints.named_columns if name not in names}
    names = [
        name if name in hints.named_columns else configured_names.get(_normalise_name(name), name)
        for name in names
    ]
    numbers: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if name and numbers.setdefault(name, number) != number:
            cause = f"has the same name for columns {numbers[name]} and {number}; rename one"
            raise FileError("header", cause, header.line, detail=quote(name))
    if not numbers:
        raise FileError("header", "has no header row", header.line)
    return names


def _name_unnamed_cells(record: Record, row: list[str], unnamed: list[int]) -> Record:
    """Return the record with each filled cell of an unnamed column under the name `column_N`.

    Blank cells there are dropped, since spreadsheets pad rows with them. `unnamed` has those columns'
    indexes.
    """
    record.pop("", None)
    strays = (i for i in unnamed[: len(row)] if i < len(row) and row[i].strip())
    return {f"column_{i + 1}": row[i] for i in strays} | record


def _trim_id_cells(records: list[Record], id_columns: list[str]) -> None:
    """Strip the spaces around id cells in place, since a stray space would make another entity."""
    for column in id_columns:
        for record in records:
            cell = record.get(column)
            if cell and len(cell.strip()) != len(cell):
                record[column] = cell.strip()


def _set_nulls(records: list[Record], markers: frozenset[str]) -> None:
    """Replace, in place, each cell whose text is one of the markers by None."""
    for record in records:
        if not markers.isdisjoint(map(str.strip, record.values())):
            record.update({name: None for name, cell in record.items() if cell.strip() in markers})


def _ends_with_totals(records: list[Record], id_columns: list[str]) -> bool:
    """Return whether the last row is labelled as a total, has no other id, and adds up some column.

    The label alone proves nothing, since a record can be called Total.
    """
    if len(records) <= 2:
        return False
    last = records[-1]
    ids: list[str] = [last.get(column, "").strip() for column in id_columns]
    is_labelled = any(map(_TOTAL.fullmatch, last.values())) and all(map(_TOTAL.fullmatch, filter(None, ids)))
    if not is_labelled:
        return False
    for column in last:
        with suppress(ValueError, ArithmeticError):
            *parts, total = (_parse_amount(record.get(column, "")) for record in records)
            if total and math.isclose(sum(parts), total, abs_tol=0.01):
                return True
    return False


def _parse_amount(cell: str) -> float:
    """Return a cell's number, or 0 for a blank cell. Raise ValueError if it is no number.

    A comma before the last three digits, as in `1,234`, is taken to separate thousands.
    """
    return float(normalise_number(cell.strip() or "0", None, whole="," in cell[-4:-3], commas_likely=False))
