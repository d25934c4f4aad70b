"""Where a log's files are kept. Each method's comment is its contract."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ..errors import OperationError

StrPath = str | os.PathLike[str]


class Stamp(NamedTuple):
    """What shows that a file was touched, without reading it."""

    size: int
    modified_ns: int


class NewFile(Protocol):
    """A file that nobody can see yet."""

    def write(self, data: bytes) -> None: ...

    def commit(self) -> None:
        """Give it its name, whole and durable. If that is taken, raise NameTakenError."""

    def discard(self) -> None:
        """Clear away what is left, whether or not it was committed."""


class Storage(Protocol):
    # Whether each request takes a while, and a listing takes one for every thousand files.
    remote: bool

    def locate(self, name: str = "") -> str:
        """The address of a file, or of the storage itself, as a user would write it."""
        ...

    def identity(self) -> str:
        """The same for every way of writing its address."""
        ...

    def names(self, after: str = "") -> list[str] | None:
        """Its files whose names sort after that one, in any order. None if the storage doesn't exist."""

    def stamp(self, name: str) -> Stamp:
        """Raises FileNotFoundError for a file that isn't there, as `read` does."""
        ...

    def expect(self, names: Sequence[str]) -> None:
        """A hint: these files are about to be read whole, in this order and perhaps several times."""

    def read(self, name: str, start: int, length: int) -> Iterator[bytes]:
        """That range in blocks, or as much of it as the file has."""
        ...

    def create(self, name: str) -> NewFile: ...

    def delete(self, name: str) -> None:
        """A file that is gone already is no error."""

    def clear_drafts(self) -> None:
        """Delete every file that isn't committed, even if its writer could still be at work."""

    def lock(self) -> AbstractContextManager[None]:
        """Saves a second writer its work. The log's safety rests on `NewFile.commit` alone."""
        ...


class NameTakenError(OperationError):
    def __init__(self, location: str) -> None:
        super().__init__(f"Another run published {location} first, so this one published nothing. Retry.")
