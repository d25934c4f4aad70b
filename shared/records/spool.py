"""Keeps records in memory up to a budget, and spills the rest to a temporary file."""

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

# Python shares the integers up to here, so a record's number in its segment takes no memory.
_RECORDS_PER_SEGMENT = 256


def _close_quietly(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()


class TemporaryBytes:
    """An append-only temporary file that can be read at any offset.

    The file is created on first use, in `folder` or else in the system's temporary folder. It has no name, so
    not even a killed process leaves it behind.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self.size = 0
        # The bytes before this offset have left the write buffer, and can be read.
        self._flushed = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        from tempfile import TemporaryFile

        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
        file = TemporaryFile(buffering=1 << 20, dir=self._folder)  # noqa: SIM115 - it goes with this object
        weakref.finalize(self, _close_quietly, file)
        return file

    def write(self, data: bytes) -> None:
        """Append the data to the file."""
        try:
            self.size += self._file.write(data)
        except OSError as error:
            raise self._disk_error(error) from None

    def read(self, start: int, length: int) -> bytes:
        if start + length > self._flushed:
            size = self.size
            try:
                self._file.flush()
            except OSError as error:
                raise self._disk_error(error) from None
            self._flushed = size
        return os.pread(self._file.fileno(), length, start)

    def _disk_error(self, error: OSError) -> OperationError:
        place, option = (self._folder, "--cache") if self._folder else ("the temporary folder", "TMPDIR")
        return OperationError(
            f"The records don't fit in memory, and can't wait in {place}: {error.strerror}. "
            f"Make room there, or name another with {option}."
        )


class _Segment(Struct, gc=False):
    """The offsets of up to 256 consecutive records in a spool's file."""

    file: TemporaryBytes
    # These say where each record starts in the file, and where the last record ends.
    offsets: "array[int]"


class SpooledDoc(Struct, gc=False, eq=False):
    """A reference to a record's JSON in a spool's file.

    `bytes()` reads the JSON. The reference compares and hashes as those bytes do.
    """

    segment: _Segment
    # The record's index within the segment.
    number: int

    def __bytes__(self) -> bytes:
        offsets = self.segment.offsets
        number = self.number
        return self.segment.file.read(offsets[number], offsets[number + 1] - offsets[number])

    def __len__(self) -> int:
        offsets = self.segment.offsets
        return offsets[self.number + 1] - offsets[self.number]

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Doc) and len(other) == len(self) and bytes(other) == bytes(self)
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(bytes(self))


# A doc is a record's JSON, either in memory or in a spool's file.
Doc = bytes | SpooledDoc


class Spool:
    """A memory budget for records, with a temporary file for the records that exceed it."""

    def __init__(self, folder: Path | None = None, memory_budget: int | None = None) -> None:
        """Allow `memory_budget` bytes to stay in memory, and put the file in `folder`. Both have defaults."""
        self.folder = folder
        self._free_memory = BYTES_IN_MEMORY if memory_budget is None else memory_budget
        self._file = TemporaryBytes(folder)
        self._segment = _Segment(self._file, array("Q", [0]))

    def try_reserve(self, size: int) -> bool:
        """Take `size` bytes from the memory budget if it has them, and return whether it had."""
        if size > self._free_memory:
            return False
        self._free_memory -= size
        return True

    def release(self, size: int) -> None:
        """Give bytes back to the memory budget, once the caller has dropped a record that was in memory."""
        self._free_memory += size

    def keep(self, data: Doc) -> Doc:
        """Return a doc that the caller may hold on to: `data` while the budget lasts, or a spooled copy."""
        return data if isinstance(data, SpooledDoc) or self.try_reserve(len(data)) else self.write(data)

    def write(self, data: bytes) -> SpooledDoc:
        """Write a record to the file, whatever the budget, and return a reference to it."""
        self._file.write(data)
        offsets = self._segment.offsets
        if len(offsets) > _RECORDS_PER_SEGMENT:
            offsets = offsets[-1:]
            self._segment = _Segment(self._file, offsets)
        offsets.append(self._file.size)
        return SpooledDoc(self._segment, len(offsets) - 2)
