"""The interface through which readers get a revision's files, without knowing whether git supplies them.

The terms are git's: a tree is all the files of one revision, and a blob is the content of one file.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ..shared.errors import OperationError

# This value takes the place of the blob id for a path that is a symbolic link.
SYMLINK = "link"

# A diff maps each changed path to its new blob id, or to None if the file is gone.
TreeDiff = dict[str, str | None]


class Commit(NamedTuple):
    """A commit of a source, under the name that the log gives it."""

    # The tag if the source follows tags, and otherwise the same as `id`.
    name: str
    id: str
    # The id of the commit's tree.
    tree: str
    # An annotated tag supplies its own date and message, in place of the commit's.
    date: str
    message: str


class TreeError(OperationError):
    """A source's trees or blobs can't be read."""


class BlobReader(Protocol):
    """An open reader of the contents of files."""

    def read(self, ids: Sequence[str]) -> Iterator[bytes]:
        """Yield the content of each blob, in order. The iterator must be used up before the next call."""
        ...


class Trees(Protocol):
    """A provider of a source's trees and blobs, such as a git mirror or the test kit's files in memory."""

    def diff_trees(
        self, trees: Sequence[str], folders: Iterable[str] = ("",), after: str | None = None
    ) -> list[TreeDiff]:
        """Return, for each tree id, the files that changed since the tree before it in the list.

        The first tree is compared with the tree `after`, or is listed whole if `after` is None. Files outside
        `folders` may be left out. An empty folder name stands for the root.
        """
        ...

    def fetch(self, ids: Sequence[str]) -> dict[str, int]:
        """Make these blobs readable, and return the size in bytes of each by its id."""
        ...

    def open_blob_reader(self) -> AbstractContextManager[BlobReader]:
        """Open a reader of blobs. It serves only the process that opened it, and one thread at a time."""
        ...


def apply_diff(tree: dict[str, str], diff: TreeDiff) -> None:
    """Update `tree`, a dict from path to blob id, with the files that the diff adds, changes or deletes."""
    for path, blob_id in diff.items():
        if blob_id:
            tree[path] = blob_id
        else:
            tree.pop(path, None)
