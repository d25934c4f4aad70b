"""Defines what the ledger keeps of one revision, and applies that to the open problems and known tags."""

from collections.abc import Iterable

from msgspec import Struct, field

from ..format.model import Change, Findings, Point, Problem, RevisionHeader
from ..log.changelog import Section

# The commit and date of each tag of one source, as last recorded.
KnownTags = dict[str, tuple[str, str]]


class LedgerEntry(Struct):
    """A revision without its changes: its point, its header, and the problems and claims that it records."""

    point: Point
    revision: RevisionHeader
    findings: Findings
    # The time at which the revision's run was made.
    recorded_at: str
    # Whether the revision prunes its source from the log altogether.
    ends_source: bool = False
    # For each collection to which the revision supplies a record: whether a single file supplies several.
    # A `SupplyTracker` fills this in.
    supplied_collections: dict[str, bool] = field(default_factory=dict[str, bool])

    @classmethod
    def from_section(cls, section: Section) -> "LedgerEntry":
        """Make the entry for a revision of a changelog, without reading the revision's changes."""
        revision = section.revision
        changelog = section.changelog
        ends_source = revision.kind == "pruned" and revision.source not in changelog.trailer.sources
        return cls(section.point, revision, section.findings(), changelog.header.created, ends_source)


class SupplyTracker:
    """Notes in a `LedgerEntry` which collections its revision supplies records to, as the changes go by."""

    def __init__(self, entry: LedgerEntry) -> None:
        self._entry = entry
        # The pairs of a collection and a file that have supplied a record.
        self._files: set[tuple[str, str]] = set()

    def observe(self, changes: Iterable[Change]) -> None:
        """Take note of a batch of the revision's changes."""
        supplied = self._entry.supplied_collections
        revision = self._entry.revision
        files = self._files
        # Once a file has supplied several records to a collection, its other changes tell nothing new.
        undecided = {name for name in revision.counts if not supplied.get(name)}
        if not undecided:
            return
        for change in changes:
            name = change.collection
            if name in undecided and change.op != "remove" and change.place.source == revision.source:
                key = (name, change.place.file)
                supplied[name] = is_repeat = key in files
                files.add(key)
                if is_repeat:
                    undecided.remove(name)
                    if not undecided:
                        return


class OpenProblem(Struct):
    """An open problem in its latest wording, with the revision and run that first recorded it."""

    problem: Problem
    revision: RevisionHeader
    run: int
    # The time at which that run was made. From then on, a database kept the held values.
    recorded_at: str = field(name="recorded")


def update_open_problems(open_problems: dict[str, OpenProblem], entry: LedgerEntry) -> list[OpenProblem]:
    """Apply a revision to `open_problems`, a dict by problem key, and return the problems that it closes."""
    closed = [open_problems.pop(key) for key in entry.findings.resolved if key in open_problems]
    for problem in entry.findings.problems:
        if problem.key in open_problems:
            open_problems[problem.key].problem = problem
        else:
            open_problems[problem.key] = OpenProblem(
                problem, entry.revision, entry.point.run, entry.recorded_at
            )
    return closed


def update_known_tags(tags: dict[str, KnownTags], revision: RevisionHeader) -> None:
    """Add, move or remove the revision's tag in `tags`, which holds the known tags of each source."""
    if revision.kind in ("deleted", "gone"):
        tags.get(revision.source, {}).pop(revision.revision, None)
    elif revision.is_tag and revision.commit and revision.kind in (None, "late") and not revision.rereads:
        tags.setdefault(revision.source, {})[revision.revision] = (revision.commit, revision.date)
