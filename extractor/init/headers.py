"""Whether text is a table, and whether its first row is a header."""

import csv
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from ..formats.delimited import DELIMITERS

# The share of rows, or of a column's cells, that makes a rule of something.
NEARLY_ALL = 0.9
# Text with no table's extension needs this many rows to pass for one.
FEWEST_ROWS = 3
LONGEST_CODE = 4

_HEADER_WORD = re.compile(
    r"(?i)((\w+[_ ])?(name|code|id)|title|description|type|kind|date|year|key|value|url|link|label|country"
    r"|city|state|region|category|status|word|term|text|language|domain|email|author|note|comment"
    r"|source)s?"
)
_IDENTIFIER = re.compile(r"[a-z][\w -]*|[A-Za-z]+_\w+|[A-Z]{4,}")
_YEAR = re.compile(r"(19|20)\d\d")
_PLAIN_WORDS = re.compile(r"[Aa ]*a[Aa ]*")
_NEVER_A_NAME = re.compile(r"[-+]?\d*\.\d+|\d{4}-\d\d-\d\d.*|\w+://.*|\S+@\S+\.\w+|\\N")
_COLUMN_NAME = re.compile(r"[^\W\d][^\t]{0,59}")


class Table(NamedTuple):
    delimiter: str
    rows: list[list[str]]

    @property
    def width(self) -> int:
        return max(map(len, self.rows), default=0)


def as_table(lines: list[str]) -> Table | None:
    """None unless a delimiter splits nearly all the lines alike. Between tabs, a last cell may be missing."""
    for delimiter in sorted(DELIMITERS, key=lambda mark: mark != "\t"):
        rows = split(lines, delimiter)
        widths = Counter(map(len, rows))
        usual = max(widths, key=widths.__getitem__, default=0)
        near = (usual - 1, usual, usual + 1) if delimiter == "\t" else (usual,)
        regular = [row for row in rows if len(row) in near and len(row) > 1 and row[0].strip()]
        if len(regular) >= max(FEWEST_ROWS, NEARLY_ALL * len(rows)):
            return Table(delimiter, rows)
    return None


def widest_table(lines: list[str]) -> Table:
    """For a file that is known to be a table. Titles above it are dropped."""
    tables = [Table(delimiter, split(lines, delimiter)) for delimiter in DELIMITERS]
    delimiter, rows = max(tables, key=lambda table: sum(len(row) > 1 for row in table.rows))
    first = next((number for number, row in enumerate(rows) if any(row[1:])), 0)
    return Table(delimiter, rows[first:])


def split(lines: list[str], delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(lines, delimiter=delimiter))
    return rows


def has_header(rows: list[list[str]]) -> bool:
    """Each column whose cells share a pattern votes: a header's cell breaks it, and a data row's fits."""
    first, *others = ([cell.strip() for cell in row] for row in rows or [[]])
    others = [row for row in others if row != first]
    columns = [[row[index] for row in others if row[index:] and row[index]] for index in range(len(first))]
    if any(column.count(cell) > 1 for cell, column in zip(first, columns, strict=True)):
        return False
    votes = [_vote(cell, column) for cell, column in zip(first, columns, strict=True) if cell and column]
    if sum(votes) > 0 or sum(map(_is_year_of, first, columns)) > 1:
        return True
    if any(map(_NEVER_A_NAME.fullmatch, first)):
        return False
    # In doubt the row is data: a header among the records shows, and a lost record doesn't.
    # `ID` may be Idaho.
    return not others or any(_HEADER_WORD.fullmatch(cell) and cell != "ID" for cell in first)


def _is_year_of(cell: str, column: list[str]) -> bool:
    """A table can have a column for each year."""
    return bool(_YEAR.fullmatch(cell)) and sum(bool(_YEAR.fullmatch(other)) for other in column) * 2 < len(
        column
    )


def _vote(cell: str, column: list[str]) -> int:
    if cell in column:
        return -1
    ((usual, count),) = Counter(map(_pattern, column)).most_common(1)
    own = _pattern(cell)
    ((length, as_long),) = Counter(map(len, column)).most_common(1)
    if (
        usual in ("a", "A") and length <= LONGEST_CODE and min(count, as_long) >= NEARLY_ALL * len(column)
    ):  # Codes, such as `de` or `USD`.
        return -1 if (own, len(cell)) == (usual, length) else 1
    if count < NEARLY_ALL * len(column) or _PLAIN_WORDS.fullmatch(usual):
        is_usual = sum(_pattern(other) == own for other in column) > (1 - NEARLY_ALL) * len(column)
        if _IDENTIFIER.fullmatch(cell) and not is_usual:
            return 1
        return -1 if is_usual and not _COLUMN_NAME.fullmatch(cell) else 0
    return 1 if own != usual else -1


def _pattern(cell: str) -> str:
    """`AB-12` -> `A-9`, and any number -> `9`."""
    if re.fullmatch(r"[-+]?[\d.,]*\d", cell):
        return "9"
    kinds = ("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in cell[:80])
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def column_names(table: Table, comment_above: str) -> tuple[str, ...]:
    """Those in the comment above the first row, else numbers."""
    names = [name.strip() for name in comment_above.split(table.delimiter)]
    if len(set(names)) == len(names) == table.width > 1 and all(map(_COLUMN_NAME.fullmatch, names)):
        return tuple(names)
    return tuple(f"column_{number}" for number in range(1, table.width + 1))
