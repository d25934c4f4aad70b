"""Downloading whole files from a bucket: each only once, in parallel pieces, and ahead of the reader."""

import os
import resource
import tempfile
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

from ...errors import OperationError
from ..storage import BLOCK_BYTES, Stamp

PIECE_BYTES = 4 << 20
# This many downloaded bytes stay in memory, and the rest go to a temporary file.
MEMORY_BYTES = 32 << 20

_MAX_BYTES_AHEAD = 32 << 20
_MAX_REQUESTS_AHEAD = 256


class _Piece(NamedTuple):
    """The part of a file that one request downloads."""

    name: str
    # The stamp is part of the piece's identity, so that a file which was replaced is downloaded again.
    stamp: Stamp
    start: int

    @property
    def size(self) -> int:
        return min(PIECE_BYTES, self.stamp.size - self.start)


def _pieces_covering(name: str, stamp: Stamp, start: int, end: int) -> list[_Piece]:
    """Return the pieces of a file that hold the bytes from `start` up to `end`."""
    return [_Piece(name, stamp, offset) for offset in range(start - start % PIECE_BYTES, end, PIECE_BYTES)]


class Downloads:
    """A queue of files to download. It prefetches the pieces after the one being read, and caches them.

    The threads do nothing but fetch, and stay within a window ahead of the reader. So a reader that stops
    early leaves few requests to finish.
    """

    def __init__(self, fetch: Callable[[str, int, int], bytes]) -> None:
        """`fetch(name, start, end)` downloads a range of a file. It is called from several threads."""
        self._fetch = fetch
        # Every piece in the order in which it is expected to be read, and the index of each in that order.
        self._queue: list[_Piece] = []
        self._queue_index: dict[_Piece, int] = {}
        self._next_to_prefetch = 0
        # The pieces that were requested and are not in the cache yet, even if their requests have finished.
        self._pending: dict[_Piece, Future[bytes]] = {}
        self._pending_bytes = 0
        self._cache = _PieceCache()
        # The window is the most requests that may be pending. Each takes a descriptor, and macOS allows 256.
        # A negative limit means that there is none.
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._window = min(_MAX_REQUESTS_AHEAD, descriptors // 4) if descriptors > 0 else _MAX_REQUESTS_AHEAD
        self._pool = ThreadPoolExecutor(self._window)

    def has(self, name: str, stamp: Stamp) -> bool:
        """Return whether this version of the file is in the queue. An empty file never is."""
        return _Piece(name, stamp, 0) in self._queue_index

    def add(self, name: str, stamp: Stamp) -> None:
        """Add a file to the end of the queue, unless it is there already. Nothing is fetched yet."""
        for piece in _pieces_covering(name, stamp, 0, stamp.size):
            if piece not in self._queue_index:
                self._queue_index[piece] = len(self._queue)
                self._queue.append(piece)

    def read(self, name: str, stamp: Stamp, start: int, end: int) -> Iterator[bytes]:
        """Yield a range of a file that was added, and wait for any piece that hasn't arrived."""
        for piece in _pieces_covering(name, stamp, start, end):
            if piece not in self._cache.pieces:
                self._cache.put(piece, self._download(piece))
            yield from self._cache.read(piece, max(start - piece.start, 0), end - piece.start)

    def _download(self, piece: _Piece) -> bytes:
        """Request as many later pieces as the window allows, then wait for this piece and return it."""
        if piece not in self._pending:
            # The reader has jumped, so the pieces that it skipped must not keep the window full.
            self._cache_finished()
            self._request(piece)
            self._next_to_prefetch = self._queue_index[piece] + 1
        while self._next_to_prefetch < len(self._queue):
            if len(self._pending) >= self._window or self._pending_bytes >= _MAX_BYTES_AHEAD:
                break
            ahead = self._queue[self._next_to_prefetch]
            if ahead not in self._cache.pieces and ahead not in self._pending:
                self._request(ahead)
            self._next_to_prefetch += 1
        return self._pop_pending(piece).result()

    def _cache_finished(self) -> None:
        """Move the finished requests out of the window. A failed piece is requested again when read."""
        for piece in [piece for piece, future in self._pending.items() if future.done()]:
            future = self._pop_pending(piece)
            if not future.exception():
                self._cache.put(piece, future.result())

    def _request(self, piece: _Piece) -> None:
        end = piece.start + piece.size
        self._pending[piece] = self._pool.submit(self._fetch, piece.name, piece.start, end)
        self._pending_bytes += piece.size

    def _pop_pending(self, piece: _Piece) -> Future[bytes]:
        self._pending_bytes -= piece.size
        return self._pending.pop(piece)


class _PieceCache:
    """A cache that keeps the first downloaded pieces in memory, and the rest in one temporary file."""

    def __init__(self) -> None:
        # The bytes of each piece, or the range of the temporary file that holds them.
        self.pieces: dict[_Piece, bytes | range] = {}
        self._memory_bytes = self._file_bytes = 0

    @cached_property
    def _descriptor(self) -> int:
        """Return the descriptor of the temporary file, which is created at its first use."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file.fileno()

    def put(self, piece: _Piece, data: bytes) -> None:
        if self._memory_bytes + len(data) <= MEMORY_BYTES:
            self._memory_bytes += len(data)
            self.pieces[piece] = data
            return
        start = self._file_bytes
        written = 0
        try:
            while written < len(data):
                written += os.pwrite(self._descriptor, memoryview(data)[written:], start + written)
        except OSError as error:
            raise temporary_folder_error(error) from None
        self._file_bytes += written
        self.pieces[piece] = range(start, self._file_bytes)

    def read(self, piece: _Piece, start: int, end: int) -> Iterator[bytes]:
        """Yield a range of a piece in blocks. The offsets count from the start of the piece."""
        stored = self.pieces[piece]
        end = min(end, len(stored))
        for offset in range(start, end, BLOCK_BYTES):
            # Slicing a range of the temporary file gives a smaller range, which is then read.
            block = stored[offset : min(offset + BLOCK_BYTES, end)]
            yield block if isinstance(block, bytes) else os.pread(self._descriptor, len(block), block.start)


def temporary_folder_error(error: OSError) -> OperationError:
    """Return the error to raise when a download or an upload can't be written to the temporary folder."""
    return OperationError(
        f"Can't keep a bucket's file in the temporary folder: {error.strerror}. The log is intact. "
        "Make room there, or name another with TMPDIR."
    )
