"""Records that wait in a temporary file once memory has its share of them."""

import os
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from msgspec import Struct

from ..errors import OperationError

BYTES_IN_MEMORY = 100_000_000

_LENGTH_BITS = 32
_LENGTH_MASK = (1 << _LENGTH_BITS) - 1


class Spooled(Struct, gc=False, eq=False):
    """It compares and hashes as the bytes that it stands for, which `bytes()` gives."""

    spool: "Spool"
    # The start and the length in one number, since there can be millions.
    span: int

    def __bytes__(self) -> bytes:
        return self.spool.read(self.span >> _LENGTH_BITS, self.span & _LENGTH_MASK)

    def __len__(self) -> int:
        return self.span & _LENGTH_MASK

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


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):
        file.close()


class Spool:
    """Its file has no name, so not even a killed process leaves one behind."""

    def __init__(self, folder: Path | None = None, room: int | None = None) -> None:
        """`room` is the number of bytes that may stay in memory."""
        self.folder = folder
        self._room = BYTES_IN_MEMORY if room is None else room
        self._size = self._flushed = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        from tempfile import TemporaryFile

        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
        file = TemporaryFile(buffering=1 << 20, dir=self.folder)  # noqa: SIM115 - it goes with the spool
        weakref.finalize(self, _close, file)
        return file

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
        try:
            self._file.write(data)
        except OSError as error:
            raise self._full(error) from None
        start = self._size
        self._size += len(data)
        return Spooled(self, start << _LENGTH_BITS | len(data))

    def read(self, start: int, length: int) -> bytes:
        if start + length > self._flushed:
            size = self._size
            try:
                self._file.flush()
            except OSError as error:
                raise self._full(error) from None
            self._flushed = size
        return os.pread(self._file.fileno(), length, start)

    def _full(self, error: OSError) -> OperationError:
        place, option = (self.folder, "--cache") if self.folder else ("the temporary folder", "TMPDIR")
        return OperationError(
            f"The records don't fit in memory, and can't wait in {place}: {error.strerror}. "
            f"Make room there, or name another with {option}."
        )
