"""The ledger, which answers what a log adds up to apart from its entities."""

from collections.abc import Iterator

from ..format.claims import NotedClaims
from ..format.model import ClaimNote, Point, RevisionHeader
from ..format.upgrade import upgrade_holds, upgrade_problem
from .checkpoint import Checkpoint
from .entry import KnownTags, LedgerEntry, OpenProblem, update_known_tags, update_open_problems
from .field_names import FieldNameCollector, merge_field_names
from .summarising import Summariser
from .summary import Summary


class Ledger:
    """A log's summary, open problems, claims, tags and revisions, up to some point.

    Each method starts from the checkpoint, if there is one, and replays `entries` on top of it. The result
    is built anew for each call, so the caller may change it.
    """

    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self._checkpoint = checkpoint
        # Whoever reads or writes the log adds each revision since the checkpoint to `entries`, and shows its
        # changes to `fields`, which collects the names of the records' top-level fields.
        self.entries: list[LedgerEntry] = []
        self.fields = FieldNameCollector()

    def summary(self, start: Summary | None = None) -> Summary:
        """Return the summary after the last entry.

        `start` is the summary before the first entry. It is used only if there is no checkpoint.
        """
        if checkpoint := self._checkpoint:
            start = checkpoint.read_json_page(checkpoint.contents.summary, Summary)
        summariser = Summariser(start)
        for entry in self.entries:
            summariser.add(entry)
        summariser.summary.fields = merge_field_names(summariser.summary.fields, self.fields.names)
        return summariser.summary

    def findings(self) -> tuple[dict[str, OpenProblem], NotedClaims]:
        """Return the open problems by key, in the order in which they opened, and the current claims."""
        open_problems: dict[str, OpenProblem] = {}
        claims = NotedClaims()
        if checkpoint := self._checkpoint:
            open_problems = checkpoint.read_json_page(checkpoint.contents.problems, dict[str, OpenProblem])
            for opening in open_problems.values():
                opening.problem = upgrade_problem(opening.problem)
            for note in checkpoint.read_json_page(checkpoint.contents.claims, list[ClaimNote]):
                claims.apply(note)
        for entry in self.entries:
            upgrade_holds(entry.findings, open_problems)
            update_open_problems(open_problems, entry)
            for note in entry.findings.claims:
                claims.apply(note)
        return open_problems, claims

    def tags(self) -> dict[str, KnownTags]:
        """Return the tags that were recorded and have not been deleted since, by source."""
        checkpoint = self._checkpoint
        tags = checkpoint.read_json_page(checkpoint.contents.tags, dict[str, KnownTags]) if checkpoint else {}
        for entry in self.entries:
            update_known_tags(tags, entry.revision)
        return tags

    def revisions(self) -> Iterator[tuple[Point, RevisionHeader]]:
        """Yield the point and the header of every revision, in the order in which they were recorded."""
        if self._checkpoint:
            yield from self._checkpoint.revisions()
        for entry in self.entries:
            yield entry.point, entry.revision
