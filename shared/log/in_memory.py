"""A log's storage that lasts as long as the process, for changelogs that are only looked at."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from .storage import NameTakenError, Stamp


class InMemory:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def locate(self, name: str = "") -> str:
        return name or "memory"

    def identity(self) -> str:
        return f"memory:{id(self)}"

    def names(self) -> list[str]:
        return list(self.files)

    def stamp(self, name: str) -> Stamp:
        return Stamp(len(self.files[name]), 0)

    def read(self, name: str, start: int, length: int) -> Iterator[bytes]:
        yield self.files[name][start : start + length]

    def create(self, name: str) -> "_Buffer":
        return _Buffer(self.files, name)

    def delete(self, name: str) -> None:
        self.files.pop(name, None)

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
