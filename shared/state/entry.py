"""A revision without its changes, and what it does to the open problems and the known tags."""

from collections.abc import Iterable

from msgspec import Struct, field

from ..format.model import Change, Findings, Point, Problem, RevisionHead
from ..log.section import Section

# Tag -> its commit and date, as last recorded.
KnownTags = dict[str, tuple[str, str]]


class Entry(Struct):
    point: Point
    revision: RevisionHead
    findings: Findings
    # When its run was made.
    recorded: str
    # Whether it prunes its source from the log altogether.
    ends_source: bool = False
    # Each collection that it gives a record -> whether one file gives several. `Feeding` fills it in.
    fed: dict[str, bool] = field(default_factory=dict[str, bool])

    @classmethod
    def of(cls, section: Section) -> "Entry":
        revision, changelog = section.revision, section.changelog
        ends_source = revision.aside == "pruned" and revision.source not in changelog.trailer.sources
        return cls(section.point, revision, section.findings(), changelog.header.created, ends_source)


class Feeding:
    """Watches a revision's changes go by."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._files: set[tuple[str, str]] = set()

    def see(self, changes: Iterable[Change]) -> None:
        fed, revision, files = self._entry.fed, self._entry.revision, self._files
        undecided = {name for name in revision.counts if not fed.get(name)}
        for change in changes if undecided else ():
            name = change.collection
            if name in undecided and change.op != "remove" and change.place.source == revision.source:
                fed[name] = several = (key := (name, change.place.file)) in files
                files.add(key)
                if several:
                    undecided.remove(name)
                    if not undecided:
                        return


class Opening(Struct):
    """A problem as it stands, and where it was first recorded."""

    problem: Problem
    revision: RevisionHead
    run: int
    # From then on the database kept the held values.
    recorded: str


def follow_problems(still_open: dict[str, Opening], entry: Entry) -> list[Opening]:
    """Returns those that the revision closes."""
    closed = [still_open.pop(key) for key in entry.findings.resolved if key in still_open]
    for problem in entry.findings.problems:
        if problem.key in still_open:
            still_open[problem.key].problem = problem
        else:
            still_open[problem.key] = Opening(problem, entry.revision, entry.point.run, entry.recorded)
    return closed


def follow_tags(tags: dict[str, KnownTags], revision: RevisionHead) -> None:
    """`tags` are by source."""
    if revision.aside in ("deleted", "gone"):
        tags.get(revision.source, {}).pop(revision.revision, None)
    elif revision.is_tag and revision.commit and revision.aside in (None, "late") and not revision.rereads:
        tags.setdefault(revision.source, {})[revision.revision] = (revision.commit, revision.date)
