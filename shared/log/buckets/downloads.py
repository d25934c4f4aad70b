"""Files that are read whole: each is downloaded once, in pieces, ahead of its reader."""

import os
import resource
import tempfile
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from ...errors import OperationError
from ..storage import Stamp

PIECE_BYTES = 4 << 20
MEMORY_BYTES = 32 << 20

_BYTES_AHEAD = 32 << 20
_REQUESTS_AHEAD = 256


class _Piece(NamedTuple):
    name: str
    # So that a file which was replaced is downloaded again.
    stamp: Stamp
    start: int

    @property
    def size(self) -> int:
        return min(PIECE_BYTES, self.stamp.size - self.start)


def _pieces(name: str, stamp: Stamp, start: int, end: int) -> list[_Piece]:
    return [_Piece(name, stamp, at) for at in range(start - start % PIECE_BYTES, end, PIECE_BYTES)]


class Downloads:
    """Threads only fetch, and never more than a window ahead, so a reader that stops leaves little to end."""

    def __init__(self, fetch: Callable[[str, int, int], bytes]) -> None:
        self._fetch = fetch
        self._files: set[tuple[str, Stamp]] = set()
        self._order: list[_Piece] = []
        self._places: dict[_Piece, int] = {}
        self._next = 0
        self._flying: dict[_Piece, Future[bytes]] = {}
        self._flying_bytes = 0
        self._shelf = _Shelf()
        # Each request takes a descriptor, of which macOS allows 256.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._window = min(_REQUESTS_AHEAD, descriptors // 4) if descriptors > 0 else _REQUESTS_AHEAD
        self._pool = ThreadPoolExecutor(self._window)

    def has(self, name: str, stamp: Stamp) -> bool:
        return (name, stamp) in self._files

    def add(self, name: str, stamp: Stamp) -> None:
        self._files.add((name, stamp))
        for piece in _pieces(name, stamp, 0, stamp.size):
            if piece not in self._places:
                self._places[piece] = len(self._order)
                self._order.append(piece)

    def read(self, name: str, stamp: Stamp, start: int, end: int) -> Iterator[bytes]:
        for piece in _pieces(name, stamp, start, end):
            if piece not in self._shelf:
                self._shelf.put(piece, self._arrived(piece))
            yield from self._shelf.read(piece, max(start - piece.start, 0), end - piece.start)

    def _arrived(self, piece: _Piece) -> bytes:
        if piece not in self._flying:
            # The reader has jumped, so what it passed over must not keep the window full.
            for passed in [other for other, future in self._flying.items() if future.done()]:
                if self._flying[passed].exception():
                    self._land(passed)
                else:
                    self._shelf.put(passed, self._land(passed).result())
            self._start(piece)
            self._next = self._places[piece] + 1
        while self._next < len(self._order) and self._has_room():
            ahead = self._order[self._next]
            if ahead not in self._shelf and ahead not in self._flying:
                self._start(ahead)
            self._next += 1
        return self._land(piece).result()

    def _has_room(self) -> bool:
        return len(self._flying) < self._window and self._flying_bytes < _BYTES_AHEAD

    def _start(self, piece: _Piece) -> None:
        self._flying[piece] = self._pool.submit(
            self._fetch, piece.name, piece.start, piece.start + piece.size
        )
        self._flying_bytes += piece.size

    def _land(self, piece: _Piece) -> Future[bytes]:
        self._flying_bytes -= piece.size
        return self._flying.pop(piece)


class _Shelf:
    """The first pieces stay in memory, and the rest go to one file that has no name."""

    _BLOCK_BYTES = 1 << 17

    def __init__(self) -> None:
        # A piece's bytes, or their place in the file.
        self._kept: dict[_Piece, bytes | range] = {}
        self._memory_bytes = self._file_bytes = 0

    def __contains__(self, piece: _Piece) -> bool:
        return piece in self._kept

    @cached_property
    def _file(self) -> int:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file.fileno()

    def put(self, piece: _Piece, data: bytes) -> None:
        if self._memory_bytes + len(data) <= MEMORY_BYTES:
            self._memory_bytes += len(data)
            self._kept[piece] = data
            return
        start, written = self._file_bytes, 0
        try:
            while written < len(data):
                written += os.pwrite(self._file, memoryview(data)[written:], start + written)
        except OSError as error:
            raise no_room(error) from None
        self._file_bytes += written
        self._kept[piece] = range(start, self._file_bytes)

    def read(self, piece: _Piece, start: int, end: int) -> Iterator[bytes]:
        kept = self._kept[piece]
        end = min(end, len(kept))
        for at in range(start, end, self._BLOCK_BYTES):
            block = kept[at : min(at + self._BLOCK_BYTES, end)]
            yield block if isinstance(block, bytes) else os.pread(self._file, len(block), block.start)


def no_room(error: OSError) -> OperationError:
    return OperationError(
        f"Can't keep a bucket's file in the temporary folder: {error.strerror}. The log is intact. "
        "Make room there, or name another with TMPDIR."
    )
