"""What a handler sees of a source."""

from collections.abc import Collection, Mapping
from threading import Lock
from typing import Any

from ...shared.text import did_you_mean
from .. import formats
from ..formats.base import Hints
from ..globs import Globs
from ..hooks.failures import LoadError
from ..problems import FileError
from ..trees import Commit, Contents


class Revision:
    """A read-only view of a source at one revision, valid during the handler's call."""

    def __init__(
        self,
        source: str,
        commit: Commit,
        tree: Mapping[str, str],
        touched: Collection[str] | None,
        contents: Contents,
    ) -> None:
        """`touched` are the paths that differ from the revision before; None for a full revision."""
        self.source = source
        self.name = commit.name
        self.commit = commit.id
        self.date = commit.date
        self.message = commit.message
        # True until the handler has got through a revision. Its repositories are empty until then.
        self.full = touched is None
        # What is new or different since the last revision that it got through; everything when `full`.
        self.changed = sorted(tree if touched is None else (path for path in touched if path in tree))
        self.deleted = sorted(path for path in touched or () if path not in tree)
        self._tree = tree
        self._contents = contents
        self._reading = Lock()

    @property
    def paths(self) -> list[str]:
        return sorted(self._tree)

    def glob(self, *globs: str) -> list[str]:
        """The paths that match, with the meaning that `files` gives to globs."""
        return sorted(filter(Globs(globs, paths=True).matches, self._tree))

    def __contains__(self, path: str) -> bool:
        return path in self._tree

    def read(self, path: str) -> bytes:
        if path not in self._tree:
            raise FileNotFoundError(f"{self.name} has no file {path}.{did_you_mean(path, self._tree)}")
        with self._reading:  # One git process serves every thread.
            (data,) = self._contents.read([self._tree[path]])
        return data

    def load(self, path: str) -> Any:
        """The file's content as JSON values, read by its extension. A YAML stream gives a list."""
        try:
            content = formats.format_for(path).read(self.read(path), Hints())
        except FileError as error:
            content = formats.Content([], problems=[error.problem])
        for problem in content.problems:
            if problem.severity == "error":
                raise LoadError(f"{path}:{problem.line or 1}: {problem.cause}", problem.detail)
        return content.documents[0] if len(content.documents) == 1 else content.documents
