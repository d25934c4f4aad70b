"""A log with changelogs on top that are only looked at. A dry run appends to one as if it were the log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from ..records.spool import TemporaryBytes
from .chain import checkpoint_run
from .storage import NameTakenError, Stamp, Storage

_BLOCK_BYTES = 1 << 17


class Overlay:
    """Nothing reaches the storage below. Its own files have no name on disk, and go with this object."""

    def __init__(self, below: Storage, folder: Path | None = None) -> None:
        """`folder` is where its files wait; by default, the temporary folder."""
        self.remote = below.remote
        self._below = below
        self._folder = folder
        self._files: dict[str, TemporaryBytes] = {}

    def locate(self, name: str = "") -> str:
        return self._below.locate(name)

    def identity(self) -> str:
        return f"overlay:{id(self)}"

    def names(self, after: str = "") -> list[str] | None:
        below = self._below.names(after)
        if not self._files:
            return below
        # What a real run has published meanwhile belongs to another chain.
        first = min(self._files)
        earlier = [name for name in below or () if name < first or checkpoint_run(name)]
        return earlier + [name for name in self._files if name > after]

    def stamp(self, name: str) -> Stamp:
        return Stamp(self._files[name].size, 0) if name in self._files else self._below.stamp(name)

    def expect(self, names: Sequence[str]) -> None:
        self._below.expect([name for name in names if name not in self._files])

    def read(self, name: str, start: int, length: int) -> Iterator[bytes]:
        if (file := self._files.get(name)) is None:
            return self._below.read(name, start, length)
        end = min(start + length, file.size)
        return (file.read(at, min(_BLOCK_BYTES, end - at)) for at in range(start, end, _BLOCK_BYTES))

    def create(self, name: str) -> "_NewFile":
        return _NewFile(TemporaryBytes(self._folder), partial(self._add, name))

    def _add(self, name: str, file: TemporaryBytes) -> None:
        if self._files.setdefault(name, file) is not file:
            raise NameTakenError(self.locate(name))

    def delete(self, name: str) -> None:
        self._files.pop(name, None)

    def clear_drafts(self) -> None:
        """Its own go with their writers."""

    def lock(self) -> AbstractContextManager[None]:
        return nullcontext()


class _NewFile:
    def __init__(self, file: TemporaryBytes, add: Callable[[TemporaryBytes], None]) -> None:
        self._file = file
        self._add = add

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def commit(self) -> None:
        self._add(self._file)

    def discard(self) -> None:
        """The file goes with the last reference to it."""
