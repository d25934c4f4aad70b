"""Which commits descend from which."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from heapq import heappop, heappush

from ..trees import Commit


class History:
    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """`parents` lists each commit before its parents."""
        self._parents = parents
        self._ages = {commit: age for age, commit in enumerate(parents)}

    def ancestors(self, commit: str, oldest: str | None = None) -> set[str]:
        """Less itself. With `oldest`, those that can't lead to that commit may be left out."""
        limit = self._ages[oldest] if oldest else len(self._ages)
        found, waiting = set[str](), [commit]
        while waiting:
            for parent in self._parents.get(waiting.pop(), ()):
                if parent not in found and self._ages.get(parent, limit) <= limit:
                    found.add(parent)
                    waiting.append(parent)
        return found

    def descends(self, commit: str, ancestor: str) -> bool:
        return ancestor in self.ancestors(commit, ancestor)

    def descendants(self, commits: Collection[str]) -> set[str]:
        found: set[str] = set()
        for commit, parents in reversed([*self._parents.items()]):
            if any(parent in found or parent in commits for parent in parents):
                found.add(commit)
        return found

    def ancestors_first(self, tags: Iterable[Commit]) -> list[Commit]:
        """The tags in their given order, except that none comes after its own descendant.

        It works back from the end, so that of diverged branches the one whose last tag is highest wins.
        """
        listed = list(tags)
        tags_at: defaultdict[str, list[int]] = defaultdict(list)
        for rank, tag in enumerate(listed):
            tags_at[tag.id].append(rank)
        children = Counter(parent for parents in self._parents.values() for parent in parents)
        unplaced = Counter(tag.id for tag in listed)
        free = [commit for commit in self._parents if not children[commit]]
        ready: list[int] = []
        placed: list[Commit] = []
        while free or ready:
            if free:
                for rank in tags_at.get(commit := free.pop(), ()):
                    heappush(ready, -rank)
            else:
                placed.append(listed[-heappop(ready)])
                unplaced[commit := placed[-1].id] -= 1
            for parent in () if unplaced[commit] else self._parents.get(commit, ()):
                children[parent] -= 1
                if not children[parent]:
                    free.append(parent)
        return placed[::-1]
