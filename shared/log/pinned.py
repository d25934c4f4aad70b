"""One file's bytes, such that whatever is read of them, earlier or later, is what was verified."""

import time
from collections.abc import Iterable, Iterator

from ..errors import OperationError
from .storage import Storage

_BLOCK_BYTES = 1 << 17
_MOST_KEPT_BYTES = 1 << 13
# A file that was written to this recently may belong to a copy that has stalled.
_ARRIVAL_SECONDS = 300
# How long to watch a file that looks cut, to see whether a copy is filling it.
_WATCH_SECONDS = 0.5


class UnsettledError(OperationError):
    """A file is being written, so it is too early to call it damaged."""

    def __init__(self, location: str, sign: str = "changed while it was being read") -> None:
        super().__init__(f"{location} {sign}. If the folder is being copied, retry when that has finished.")


class PinnedFile:
    """The first whole pass pins each block's checksum, and every other read has to agree with it."""

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage
        self._name = name
        try:
            self.stamp = storage.stamp(name)
        except FileNotFoundError:
            raise self._vanished() from None
        self.size = self.stamp.size
        # Whether it is so small that it is read once, and kept.
        self.is_at_hand = self.size <= _MOST_KEPT_BYTES
        self._kept: list[bytes] | None = None
        self._checksums: list[int] | None = None
        # Block number -> its checksum, for those that were read before the pass.
        self._read_early: dict[int, int] = {}

    def __str__(self) -> str:
        return self._storage.locate(self._name)

    def pin(self) -> Iterator[bytes]:
        """The whole file, for the caller to verify."""
        checksums: list[int] = []
        for block in self.blocks():
            checksums.append(hash(block))
            yield block
        self._checksums, self._read_early = checksums, {}

    def between(self, start: int, end: int) -> Iterator[bytes]:
        offset = start - start % _BLOCK_BYTES
        for block in self.blocks(start):
            yield block[max(start - offset, 0) : end - offset]
            if (offset := offset + len(block)) >= end:
                return

    def blocks(self, start: int = 0) -> Iterable[bytes]:
        """From the block that holds the byte at `start`, to the end."""
        if self.is_at_hand and self._kept is None:
            self._kept = list(self._read(0))
        return self._kept or self._read(max(start, 0) // _BLOCK_BYTES)

    def first_blocks(self) -> Iterator[bytes]:
        """For a reader that stops early: the first requests are short."""
        if self.is_at_hand:
            yield from self.blocks()
            return
        start, end = 0, 1
        while start * _BLOCK_BYTES < self.size:
            yield from self._read(start, min(end * _BLOCK_BYTES, self.size))
            start, end = end, end * 4

    def _read(self, first: int, end: int | None = None) -> Iterator[bytes]:
        end = self.size if end is None else end
        offset = first * _BLOCK_BYTES
        try:
            pieces = self._storage.read(self._name, offset, end - offset)
            for number, block in enumerate(_in_blocks(pieces), first):
                if len(block) != min(_BLOCK_BYTES, self.size - offset) or not self._agrees(number, block):
                    raise UnsettledError(str(self))
                offset += len(block)
                yield block
        except FileNotFoundError:
            raise self._vanished() from None
        if offset < end:
            raise UnsettledError(str(self))

    def _vanished(self) -> UnsettledError:
        return UnsettledError(str(self), "vanished while it was being read")

    def _agrees(self, number: int, block: bytes) -> bool:
        # Python's own hash is keyed anew in each process, and several times as fast as SHA-256.
        checksum = hash(block)
        if self._checksums is None:
            return self._read_early.setdefault(number, checksum) == checksum
        return self._checksums[number] == checksum

    @property
    def is_recent(self) -> bool:
        """An object in a bucket appears whole, so none is still arriving."""
        return not self._storage.remote and time.time() - self.stamp.modified_ns / 1e9 < _ARRIVAL_SECONDS

    def require_settled(self, *, watch: bool = False) -> None:
        """Raise UnsettledError if the file was written to since it was first looked at."""
        deadline = time.monotonic() + (_WATCH_SECONDS if watch and self.is_recent else 0)
        while self._storage.stamp(self._name) == self.stamp:
            if time.monotonic() >= deadline:
                return
            time.sleep(0.02)
        raise UnsettledError(str(self))


def _in_blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """A storage may cut a file differently at each read."""
    rest = b""
    for piece in pieces:
        data = rest + piece
        whole = len(data) - len(data) % _BLOCK_BYTES
        for start in range(0, whole, _BLOCK_BYTES):
            yield data[start : start + _BLOCK_BYTES]
        rest = data[whole:]
    if rest:
        yield rest
