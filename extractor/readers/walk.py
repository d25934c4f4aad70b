"""Listing a source's trees once for all its readers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from ..globs import Globs, words_of
from ..trees import Commit, Files, Trees

# With more mappings than this, an index of the paths is quicker than trying each on every path.
_FEW_MAPPINGS = 4


class Walk:
    """What each of some commits changed since the one before it."""

    def __init__(self, differences: list[Files], *, indexed: bool) -> None:
        self.differences = differences
        self._indexed = indexed

    @cached_property
    def _changed_in(self) -> dict[str, list[int]]:
        numbers: defaultdict[str, list[int]] = defaultdict(list)
        for number, difference in enumerate(self.differences):
            for path in difference:
                numbers[path].append(number)
        return numbers

    @cached_property
    def _paths_with(self) -> dict[str, list[str]]:
        paths: defaultdict[str, list[str]] = defaultdict(list)
        for path in self._changed_in:
            for word in words_of(path):
                paths[word].append(path)
        return paths

    def _candidates(self, globs: Globs) -> Iterable[str]:
        if not self._indexed or not all(words := globs.sure_words):
            return self._changed_in
        rarest = (min((self._paths_with.get(word, []) for word in sure), key=len) for sure in words)
        return dict.fromkeys(path for paths in rarest for path in paths)

    def matching(self, globs: Globs) -> dict[int, Files]:
        """By the commit's number, for those that changed a matching file."""
        found: defaultdict[int, Files] = defaultdict(dict)
        for path in sorted(filter(globs.matches, self._candidates(globs))):
            for number in self._changed_in[path]:
                found[number][path] = self.differences[number][path]
        return dict(found)


class Walker:
    def __init__(self, trees: Trees, folders: Iterable[str], mappings: int = 1) -> None:
        """`folders` hold every file that some reader wants."""
        self.trees = trees
        self._folders = set(folders)
        self._indexed = mappings > _FEW_MAPPINGS
        self._listing = lru_cache(2)(self._list)
        self._walks: dict[tuple[str | None, ...], Walk] = {}

    def walk(self, commits: Sequence[Commit], after: Commit | None = None) -> Walk:
        """Without `after`, the first commit is listed whole."""
        trees, start = [commit.tree for commit in commits], after and after.tree
        if (key := (start, *trees)) not in self._walks:
            self._walks[key] = Walk(
                self.trees.differences(trees, self._folders, start), indexed=self._indexed
            )
        return self._walks[key]

    def forget(self) -> None:
        """Planning is over."""
        self._walks.clear()

    def _list(self, tree: str) -> list[str]:
        return list(self.trees.differences([tree])[0])

    def all_paths(self, commit: Commit) -> list[str]:
        return self._listing(commit.tree)
