"""A program: a workbook on stdin -> its sheets' cells, pickled one sheet at a time, on stdout.

calamine fills a sheet's whole rectangle and aborts the process when memory runs out, which two cells far
apart are enough for. So it runs here, under limits of its own. This imports nothing of tagledger, to start
quickly. The arguments are the folder that holds calamine, and the sheet if one is wanted.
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

Answer = tuple[Literal["rows", "too-large", "locked", "damaged", "no-sheet"], Any]


def _cell(value: Any) -> str | float:
    """Text, except for a number with a fraction."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(getattr(value, "value", value)).replace("\r\n", "\n").replace("\r", "\n")


def _names(book: Any, wanted: str | None) -> list[str]:
    import python_calamine as calamine

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    return [sheet.name for sheet in sheets if sheet.name.strip().casefold() == wanted.strip().casefold()]


def _answers(data: bytes, wanted: str | None) -> Iterator[Answer]:
    import python_calamine as calamine

    try:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise MemoryError
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if not (names := _names(book, wanted)):
            yield "no-sheet", book.sheet_names
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            if (last_row + 1) * (last_column + 1) > MAX_CELLS:
                raise MemoryError
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            del sheet
            for row in rows:
                row[:] = map(_cell, row)
            yield "rows", rows
    except MemoryError:
        yield "too-large", ""
    except calamine.PasswordError:
        yield "locked", ""
    except BaseException as error:  # A panic in Rust is no Exception.
        if isinstance(error, GeneratorExit | KeyboardInterrupt):
            raise
        yield "too-large" if "limit exceeded" in str(error).lower() else "damaged", str(error)


def _lower(limit: int, most: int) -> None:
    soft, hard = resource.getrlimit(limit)
    with suppress(ValueError):  # macOS has no limit on memory.
        resource.setrlimit(limit, (most if soft == resource.RLIM_INFINITY else min(soft, most), hard))


def main(library_folder: str, sheet: str | None = None) -> None:
    sys.path.append(library_folder)
    data = sys.stdin.buffer.read()
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_AS, MAX_MEMORY_BYTES)
    _lower(resource.RLIMIT_CPU, MAX_PROCESSOR_SECONDS)
    for answer in _answers(data, sheet):
        pickler = pickle.Pickler(sys.stdout.buffer)
        pickler.fast = True  # No memo, which would be as large as the sheet.
        pickler.dump(answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
