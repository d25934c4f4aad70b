"""The ancestry of a source's commits, which helps to select and to order its tags."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from heapq import heappop, heappush

from ..trees import Commit


class CommitGraph:
    """An in-memory graph of commit ids that tells which commits descend from which.

    `parents` maps each commit to its parents. It must be in topological order, with children first.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        self._parents = parents
        # A commit's age is its index in that order, so an ancestor is always older than its descendants.
        self._ages = {commit: age for age, commit in enumerate(parents)}

    def ancestors(self, commit: str, oldest: str | None = None) -> set[str]:
        """Return the ancestors of a commit, not counting the commit itself.

        With `oldest`, the search skips the commits that are older than that commit, and so can't lead to it.
        """
        max_age = self._ages[oldest] if oldest else len(self._ages)
        ancestors: set[str] = set()
        to_visit = [commit]
        while to_visit:
            for parent in self._parents.get(to_visit.pop(), ()):
                if parent not in ancestors and self._ages.get(parent, max_age) <= max_age:
                    ancestors.add(parent)
                    to_visit.append(parent)
        return ancestors

    def descends_from(self, commit: str, ancestor: str) -> bool:
        """Return whether `commit` descends from `ancestor`. A commit doesn't descend from itself."""
        return ancestor in self.ancestors(commit, ancestor)

    def descendants(self, commits: Collection[str]) -> set[str]:
        """Return the commits that descend from any of the given commits."""
        descendants: set[str] = set()
        for commit, parents in reversed([*self._parents.items()]):
            if any(parent in descendants or parent in commits for parent in parents):
                descendants.add(commit)
        return descendants

    def sort_topologically(self, tags: Sequence[Commit]) -> list[Commit]:
        """Return the tags in their given order, except that no tag comes after one of its descendants.

        The result is built from its end. So of two diverged branches, the branch whose last tag is later
        in the given order ends the result.
        """
        tag_indexes: defaultdict[str, list[int]] = defaultdict(list)
        for index, tag in enumerate(tags):
            tag_indexes[tag.id].append(index)
        # A commit is ready when all its children are done, and is done when all its own tags are placed.
        children_left = Counter(parent for parents in self._parents.values() for parent in parents)
        tags_left = Counter(tag.id for tag in tags)
        ready_commits = [commit for commit in self._parents if not children_left[commit]]
        # This heap holds the negated indexes of the ready commits' tags, so that the highest comes out first.
        ready_tags: list[int] = []
        placed: list[Commit] = []
        while ready_commits or ready_tags:
            if ready_commits:
                commit = ready_commits.pop()
                for index in tag_indexes.get(commit, ()):
                    heappush(ready_tags, -index)
            else:
                placed.append(tags[-heappop(ready_tags)])
                commit = placed[-1].id
                tags_left[commit] -= 1
            if not tags_left[commit]:
                for parent in self._parents.get(commit, ()):
                    children_left[parent] -= 1
                    if not children_left[parent]:
                        ready_commits.append(parent)
        return placed[::-1]
