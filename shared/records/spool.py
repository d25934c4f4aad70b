"""Records that wait in a temporary file once memory has its share of them."""

import os
import weakref
from array import array
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from msgspec import Struct

from ..errors import OperationError

BYTES_IN_MEMORY = 100_000_000

# Python shares the integers up to here, so a record's number in its stretch takes no memory.
_RECORDS_PER_STRETCH = 256


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()


class TemporaryBytes:
    """Its file has no name, so not even a killed process leaves one behind."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self.size = self._flushed = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        from tempfile import TemporaryFile

        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
        file = TemporaryFile(buffering=1 << 20, dir=self._folder)  # noqa: SIM115 - it goes with this object
        weakref.finalize(self, _close, file)
        return file

    def write(self, data: bytes) -> None:
        try:
            self.size += self._file.write(data)
        except OSError as error:
            raise self._full(error) from None

    def read(self, start: int, length: int) -> bytes:
        if start + length > self._flushed:
            size = self.size
            try:
                self._file.flush()
            except OSError as error:
                raise self._full(error) from None
            self._flushed = size
        return os.pread(self._file.fileno(), length, start)

    def _full(self, error: OSError) -> OperationError:
        place, option = (self._folder, "--cache") if self._folder else ("the temporary folder", "TMPDIR")
        return OperationError(
            f"The records don't fit in memory, and can't wait in {place}: {error.strerror}. "
            f"Make room there, or name another with {option}."
        )


class _Stretch(Struct, gc=False):
    file: TemporaryBytes
    # Where each record starts, and where the last one ends.
    offsets: "array[int]"


class Spooled(Struct, gc=False, eq=False):
    """It compares and hashes as the bytes that it stands for, which `bytes()` gives."""

    stretch: _Stretch
    number: int

    def __bytes__(self) -> bytes:
        offsets, number = self.stretch.offsets, self.number
        return self.stretch.file.read(offsets[number], offsets[number + 1] - offsets[number])

    def __len__(self) -> int:
        offsets = self.stretch.offsets
        return offsets[self.number + 1] - offsets[self.number]

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Doc) and len(other) == len(self) and bytes(other) == bytes(self)
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(bytes(self))


# A record as JSON.
Doc = bytes | Spooled


class Spool:
    def __init__(self, folder: Path | None = None, room: int | None = None) -> None:
        """`room` is the number of bytes that may stay in memory."""
        self.folder = folder
        self._room = BYTES_IN_MEMORY if room is None else room
        self._file = TemporaryBytes(folder)
        self._stretch = _Stretch(self._file, array("Q", [0]))

    def takes(self, size: int) -> bool:
        """Whether so many bytes may stay in memory. If so, they are counted."""
        if size > self._room:
            return False
        self._room -= size
        return True

    def release(self, size: int) -> None:
        self._room += size

    def keep(self, data: Doc) -> Doc:
        return data if isinstance(data, Spooled) or self.takes(len(data)) else self.write(data)

    def write(self, data: bytes) -> Spooled:
        self._file.write(data)
        if len(offsets := self._stretch.offsets) > _RECORDS_PER_STRETCH:
            self._stretch = _Stretch(self._file, offsets := offsets[-1:])
        offsets.append(self._file.size)
        return Spooled(self._stretch, len(offsets) - 2)
