"""Which of a source's revisions a run reads."""

from dataclasses import dataclass, field

from .trees import Commit

# Tag -> its commit and date, as last recorded.
KnownTags = dict[str, tuple[str, str]]


@dataclass
class Route:
    # The revisions that the ordinary collections pass through. If nothing is new: where they stand.
    ahead: list[Commit]
    # Where they stand, unless the past changed.
    base: Commit | None = None
    # Selected tags that are older than those.
    behind: list[Commit] = field(default_factory=list[Commit])
    notes: list[str] = field(default_factory=list[str])

    @property
    def names(self) -> set[str]:
        return {commit.name for commit in (*self.behind, *self.ahead)}
