"""Which of a source's revisions a run reads."""

from collections.abc import Callable

from msgspec import Struct, field

from .trees import Commit


class Route(Struct):
    # The revisions that the state moves through. There is one at least, unless there is a base.
    ahead: list[Commit]
    # Where the state stands, unless the past changed.
    base: Commit | None = None
    # The selected tags before those ahead. The base is the last of them.
    behind: list[Commit] = field(default_factory=list[Commit])
    # The same for a source that follows commits. It is a function, since few runs need them all.
    earlier_commits: Callable[[], list[Commit]] = list
    # The keys that choose among the commits.
    choice: str = ""
    # Tags that are newer than the newest selected one, and that only a default leaves out.
    left_out: list[str] = field(default_factory=list[str])
    notes: list[str] = field(default_factory=list[str])

    @property
    def names(self) -> set[str]:
        return {commit.name for commit in (*self.behind, *self.ahead)}

    @property
    def newest(self) -> Commit:
        newest = self.ahead[-1] if self.ahead else self.base
        assert newest
        return newest

    def earlier(self) -> list[Commit]:
        """Every revision that a fresh log would read before those ahead."""
        return self.behind or self.earlier_commits()
