"""Read Excel and OpenDocument workbooks. A sheet is a table like any other, and its cells become text.

The file itself is parsed in a child process, `workbook_process`.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Generator
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...shared.errors import OperationError
from ...shared.text import did_you_mean, format_list, shorten
from ..problems import FileError
from . import workbook_process
from .base import FileContent, NumericCell, ReadHints
from .table import TableHeader, TableRow, find_header, table_to_records

# A sheet has no delimiter, but the config's `types` treats values as a table's cells only if there is one.
# A tab is used, since `;` would suggest that numbers have decimal commas.
_DELIMITER = "\t"
_TOO_LARGE = (
    f"is over a workbook's limits ({workbook_process.MAX_CELLS:,} cells up to the last that is used, "
    f"{workbook_process.MAX_UNPACKED_BYTES // 1_000_000} MB unpacked, "
    f"{workbook_process.MAX_MEMORY_BYTES // 1_000_000} MB of memory); delete stray cells, or save it as CSV"
)


def read_workbook(data: bytes, hints: ReadHints) -> FileContent:
    """Read the sheet that the hints name, or else the first visible sheet in which a header is found.

    The first sheet won't do by default, since a cover or notes often come before the table.
    """
    failures: list[FileError] = []
    with closing(_read_sheets(data, hints.sheet)) as sheets:
        for cells in sheets:
            if rows := _to_text_rows(cells, hints.comment):
                try:
                    header = _detect_header(rows, hints)
                except FileError as error:
                    failures.append(error)
                else:
                    return table_to_records(header, (row for row in rows if row[0] > header.line), hints)
    raise failures[0] if failures else FileError("empty", "has no cells; delete it if its records should go")


def _detect_header(rows: list[TableRow], hints: ReadHints) -> TableHeader:
    """Return the sheet's header. If the config gives `columns`, they make a header above the first row."""
    if hints.columns:
        return TableHeader(0, [*hints.columns], _DELIMITER)
    return find_header({_DELIMITER: rows}, hints)


def _to_text_rows(cells: list[list[Any]], comment: str | None) -> list[TableRow]:
    """Turn a sheet's numbers into text in place, and return its numbered rows without the comments."""
    for row in cells:
        # Spreadsheets show 15 digits, and the rest is the noise of binary fractions.
        row[:] = [cell if type(cell) is str else NumericCell(f"{cell:.15g}") for cell in row]
    return [
        (number, row)
        for number, row in enumerate(cells, 1)
        if row and not (comment and row[0].lstrip().startswith(comment))
    ]


def _read_sheets(data: bytes, sheet: str | None) -> Generator[list[list[Any]]]:
    """Yield the cells of the named sheet, or of each visible sheet. Closing the generator ends the child."""
    library = find_spec("python_calamine")
    assert library and library.origin
    folder = Path(library.origin).parents[1]
    # `-I -S` starts Python isolated and without site-packages, so the child is told where calamine lies.
    command = [sys.executable, "-I", "-S", workbook_process.__file__, folder]
    with subprocess.Popen(
        [*command, sheet] if sheet else command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"RUST_BACKTRACE": "0"},
    ) as process:
        assert process.stdin and process.stdout
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(data)
            with suppress(EOFError, pickle.UnpicklingError):
                while True:
                    yield _unpack_cells(pickle.load(process.stdout), sheet)
            _check_exit(process.wait())
        finally:
            process.kill()


def _unpack_cells(reply: workbook_process.Reply, sheet: str | None) -> list[list[Any]]:
    """Return the cells in a reply of the child process, or raise the FileError that the reply stands for."""
    match reply:
        case "rows", cells:
            return cells
        case "no-sheet", names:
            cause = f"has no sheet `{sheet}`.{did_you_mean(sheet, names)}" if sheet else "has no sheet"
            raise FileError("header", cause, detail=f"its sheets: {format_list(names)}")
        case "locked", _:
            raise FileError("syntax", "needs a password; save it without one")
        case "damaged", reason:
            cause = "is damaged or no workbook; if it is text, set `format`"
            raise FileError("syntax", cause, detail=shorten(reason, 200))
        case _:
            raise FileError("too-large", _TOO_LARGE)


def _check_exit(code: int) -> None:
    """Raise an error unless the child process succeeded.

    Only a signal that the file can have caused gives a FileError, since that is recorded against the file.
    Those are the signals of a child that runs out of memory or processor time, and `code` is then the
    signal's number, negated. Any other failure is an OperationError.
    """
    if -code in (signal.SIGABRT, signal.SIGXCPU, signal.SIGSEGV):
        raise FileError("too-large", _TOO_LARGE)
    if code:
        raise OperationError(f"The process that reads workbooks ended with status {code}. Retry.")
