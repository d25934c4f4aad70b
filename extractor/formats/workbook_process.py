"""A program that reads a workbook from stdin, and writes a pickled `Reply` for each sheet to stdout.

calamine fills a sheet's whole rectangle and aborts the process when memory runs out, which two cells far
apart are enough for. So it runs here, under resource limits of its own. This module imports nothing of
tagledger, to start quickly. Its arguments are the folder that holds calamine and, optionally, a sheet's name.
"""

import io
import pickle
import resource
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any, Literal

MAX_MEMORY_BYTES = 600_000_000
MAX_PROCESSOR_SECONDS = 120
MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 5_000_000

# An outcome and its data: a sheet's cells for "rows", the sheets' names for "no-sheet", or else a message.
Reply = tuple[Literal["rows", "too-large", "locked", "damaged", "no-sheet"], Any]


def _convert_cell(value: Any) -> str | float:
    """Return a cell's value as text. A number with a fraction, or a huge one, stays a float."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # An error cell, such as `#N/A`, has its text in the attribute `value`.
    return str(getattr(value, "value", value)).replace("\r\n", "\n").replace("\r", "\n")


def _select_sheets(book: Any, sheet_name: str | None) -> list[str]:
    """Return the names of the visible sheets or, given `sheet_name`, of the sheets with that name.

    `sheet_name` finds hidden sheets too, and ignores letter case and surrounding whitespace.
    """
    import python_calamine as calamine

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    if sheet_name is None:
        return [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    return [sheet.name for sheet in sheets if sheet.name.strip().casefold() == sheet_name.strip().casefold()]


def _read_sheets(data: bytes, sheet_name: str | None) -> Iterator[Reply]:
    """Yield a reply with the cells of each selected sheet. A failure is yielded as the last reply."""
    import python_calamine as calamine

    try:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise MemoryError
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _select_sheets(book, sheet_name)
        if not names:
            yield "no-sheet", book.sheet_names
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            if (last_row + 1) * (last_column + 1) > MAX_CELLS:
                raise MemoryError
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            del sheet
            for row in rows:
                row[:] = map(_convert_cell, row)
            yield "rows", rows
    except MemoryError:
        yield "too-large", ""
    except calamine.PasswordError:
        yield "locked", ""
    except BaseException as error:  # A panic in Rust is no Exception.
        if isinstance(error, GeneratorExit | KeyboardInterrupt):
            raise
        # calamine has no exception type for its own limits, so only the message tells.
        yield "too-large" if "limit exceeded" in str(error).lower() else "damaged", str(error)


def _lower_limit(limit: int, maximum: int) -> None:
    """Lower one of this process's resource limits to `maximum`, unless it is lower already."""
    soft, hard = resource.getrlimit(limit)
    with suppress(ValueError):  # macOS has no limit on memory.
        resource.setrlimit(limit, (maximum if soft == resource.RLIM_INFINITY else min(soft, maximum), hard))


def main(library_folder: str, sheet: str | None = None) -> None:
    sys.path.append(library_folder)
    data = sys.stdin.buffer.read()
    _lower_limit(resource.RLIMIT_CORE, 0)
    _lower_limit(resource.RLIMIT_AS, MAX_MEMORY_BYTES)
    _lower_limit(resource.RLIMIT_CPU, MAX_PROCESSOR_SECONDS)
    for reply in _read_sheets(data, sheet):
        pickler = pickle.Pickler(sys.stdout.buffer)
        pickler.fast = True  # This turns off the memo, which would be as large as the sheet.
        pickler.dump(reply)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
