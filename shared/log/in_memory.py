"""A log's storage that lasts as long as the process, for changelogs that are only looked at."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from .storage import NameTakenError, Stamp


class InMemory:
    remote = False

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def locate(self, name: str = "") -> str:
        return name or "memory"

    def identity(self) -> str:
        return f"memory:{id(self)}"

    def names(self, after: str = "") -> list[str]:
        return [name for name in self.files if name > after]

    def _content(self, name: str) -> bytes:
        if name not in self.files:
            raise FileNotFoundError(name)
        return self.files[name]

    def expect(self, names: Sequence[str]) -> None:
        """They are at hand."""

    def stamp(self, name: str) -> Stamp:
        return Stamp(len(self._content(name)), 0)

    def read(self, name: str, start: int, length: int) -> Iterator[bytes]:
        yield self._content(name)[start : start + length]

    def create(self, name: str) -> "_Buffer":
        return _Buffer(self.files, name)

    def delete(self, name: str) -> None:
        self.files.pop(name, None)

    def clear_drafts(self) -> None:
        """They go with their writers."""

    def lock(self) -> AbstractContextManager[None]:
        return nullcontext()


class _Buffer:
    def __init__(self, files: dict[str, bytes], name: str) -> None:
        self._files = files
        self._name = name
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._parts.append(data)

    def commit(self) -> None:
        if self._name in self._files:
            raise NameTakenError(self._name)
        self._files[self._name] = b"".join(self._parts)

    def discard(self) -> None:
        self._parts.clear()
