"""Trees of files. A git commit has one, but a reader needn't know where a tree comes from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ..shared.errors import OperationError

# Stands for a symbolic link, where a file has the id of its content.
LINK = "link"

# Path -> the id of its content; None where the file is gone.
Files = dict[str, str | None]


class Commit(NamedTuple):
    """A tree under the name that the log gives it: its tag, else its id."""

    name: str
    id: str
    tree: str
    date: str
    message: str


class TreeError(OperationError):
    """The trees can't be read."""


class Contents(Protocol):
    def read(self, ids: Sequence[str]) -> Iterator[bytes]:
        """The iterator must be used up before the next call."""
        ...


class Trees(Protocol):
    def differences(
        self, trees: Sequence[str], folders: Iterable[str] = ("",), after: str | None = None
    ) -> list[Files]:
        """What changed in each tree since the one before it. Without `after`, the first is listed whole.

        Files outside the folders may be left out. The top folder is empty.
        """
        ...

    def fetch(self, ids: Sequence[str]) -> dict[str, int]:
        """Make these contents readable, and return their sizes."""
        ...

    def contents(self) -> AbstractContextManager[Contents]:
        """For one process, and one thread at a time."""
        ...


def apply_difference(tree: dict[str, str], difference: Files) -> None:
    for path, content in difference.items():
        if content:
            tree[path] = content
        else:
            tree.pop(path, None)
