"""Excel and OpenDocument workbooks. A sheet is a table like any other, and its cells are text."""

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
from ...shared.text import a_few, did_you_mean, shortened
from ..problems import FileError
from . import workbook_process
from .base import Content, Hints, NumberText
from .table import Header, Row, find_header, tabulate

# It tells `types` that the values are cells, without the decimal commas that `;` suggests.
_DELIMITER = "\t"
_TOO_LARGE = (
    f"is over a workbook's limits ({workbook_process.MAX_CELLS:,} cells up to the last that is used, "
    f"{workbook_process.MAX_UNPACKED_BYTES // 1_000_000} MB unpacked, "
    f"{workbook_process.MAX_MEMORY_BYTES // 1_000_000} MB of memory); delete stray cells, or save it as CSV"
)


def read_workbook(data: bytes, hints: Hints) -> Content:
    """Without `sheet`, the first that has the table, since a cover or notes often come before it."""
    failures: list[FileError] = []
    with closing(_sheets(data, hints.sheet)) as sheets:
        for cells in sheets:
            if rows := _rows(cells, hints.comment):
                try:
                    header = _header(rows, hints)
                except FileError as error:
                    failures.append(error)
                else:
                    return tabulate(header, (row for row in rows if row[0] > header.line), hints)
    raise failures[0] if failures else FileError("empty", "has no cells; delete it if its records should go")


def _header(rows: list[Row], hints: Hints) -> Header:
    return (
        Header(0, [*hints.columns], _DELIMITER) if hints.columns else find_header({_DELIMITER: rows}, hints)
    )


def _rows(cells: list[list[Any]], comment: str | None) -> list[Row]:
    for row in cells:
        # Spreadsheets show 15 digits, and the rest is the noise of binary fractions.
        row[:] = [cell if type(cell) is str else NumberText(f"{cell:.15g}") for cell in row]
    return [
        (number, row)
        for number, row in enumerate(cells, 1)
        if row and not (comment and row[0].lstrip().startswith(comment))
    ]


def _sheets(data: bytes, wanted: str | None) -> Generator[list[list[Any]]]:
    library = find_spec("python_calamine")
    assert library and library.origin
    folder = Path(library.origin).parents[1]
    with subprocess.Popen(
        [sys.executable, "-I", "-S", workbook_process.__file__, folder, *([wanted] if wanted else [])],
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
                    yield _cells(pickle.load(process.stdout), wanted)
            _check_exit(process.wait())
        finally:
            process.kill()


def _cells(answer: workbook_process.Answer, wanted: str | None) -> list[list[Any]]:
    match answer:
        case "rows", cells:
            return cells
        case "no-sheet", names:
            cause = f"has no sheet `{wanted}`.{did_you_mean(wanted, names)}" if wanted else "has no sheet"
            raise FileError("header", cause, detail=f"its sheets: {a_few(names)}")
        case "locked", _:
            raise FileError("syntax", "needs a password; save it without one")
        case "damaged", reason:
            cause = "is damaged or no workbook; if it is text, set `format`"
            raise FileError("syntax", cause, detail=shortened(reason, 200))
        case _:
            raise FileError("too-large", _TOO_LARGE)


def _check_exit(code: int) -> None:
    """Only an end that the file caused may be recorded against it."""
    if -code in (signal.SIGABRT, signal.SIGXCPU, signal.SIGSEGV):
        raise FileError("too-large", _TOO_LARGE)
    if code:
        raise OperationError(f"The process that reads workbooks ended with status {code}. Retry.")
