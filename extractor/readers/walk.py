"""Listing a source's trees once for all its readers."""

from collections.abc import Iterable, Sequence

from ..trees import Commit, Files, Trees


class Walker:
    def __init__(self, trees: Trees, folders: Iterable[str]) -> None:
        """`folders` hold every file that some reader wants."""
        self.trees = trees
        self._folders = set(folders)
        self._walks: dict[tuple[str | None, ...], list[Files]] = {}

    def differences(self, commits: Sequence[Commit], after: Commit | None = None) -> list[Files]:
        """What each commit changed since the one before it. Without `after`, the first is listed whole."""
        trees, start = [commit.tree for commit in commits], after and after.tree
        if (key := (start, *trees)) not in self._walks:
            self._walks[key] = self.trees.differences(trees, self._folders, start)
        return self._walks[key]

    def forget(self) -> None:
        """Planning is over."""
        self._walks.clear()

    def all_paths(self, commit: Commit) -> list[str]:
        return list(self.trees.differences([commit.tree])[0])
