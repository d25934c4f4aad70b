"""All that the log adds up to, other than its entities. Each answer is the caller's own to change."""

from collections.abc import Iterator

from ..format.claims import ClaimBook, place_of
from ..format.model import ANY_MARK, ClaimNote, Findings, Point, RevisionHead
from .checkpoint import Checkpoint
from .entry import Entry, KnownTags, Opening, follow_problems, follow_tags
from .field_names import FieldWatch, joined
from .summarising import Summariser
from .summary import Summary


def _give_reasons(findings: Findings, were_open: dict[str, Opening]) -> None:
    """Release 1.0.0 didn't say what a hold was for. One has a reason only if it came with a new problem."""
    opened = {place_of(found) for found in findings.problems if not found.code and found.key not in were_open}
    for note in findings.claims if opened else ():
        for claim in note.claims or ():
            if claim.hold == "unread" and place_of(claim) in opened:
                claim.by = (ANY_MARK,)


class Ledger:
    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self._checkpoint = checkpoint
        # The revisions since the checkpoint.
        self.entries: list[Entry] = []
        self.fields = FieldWatch()

    def summary(self, start: Summary | None = None) -> Summary:
        """`start` is the summary before the first entry, where there is no checkpoint to give it."""
        if base := self._checkpoint:
            start = base.part(base.contents.summary, Summary)
        summariser = Summariser(start)
        for entry in self.entries:
            summariser.add(entry)
        summariser.summary.fields = joined(summariser.summary.fields, self.fields.names)
        return summariser.summary

    def findings(self) -> tuple[dict[str, Opening], ClaimBook]:
        """The open problems by key, in the order in which they opened, and the claims that stand."""
        base, book = self._checkpoint, ClaimBook()
        still_open = base.part(base.contents.problems, dict[str, Opening]) if base else {}
        for note in base.part(base.contents.claims, list[ClaimNote]) if base else ():
            book.apply(note)
        for entry in self.entries:
            _give_reasons(entry.findings, still_open)
            follow_problems(still_open, entry)
            for note in entry.findings.claims:
                book.apply(note)
        return still_open, book

    def tags(self) -> dict[str, KnownTags]:
        """By source."""
        base = self._checkpoint
        tags = base.part(base.contents.tags, dict[str, KnownTags]) if base else {}
        for entry in self.entries:
            follow_tags(tags, entry.revision)
        return tags

    def revisions(self) -> Iterator[tuple[Point, RevisionHead]]:
        yield from self._checkpoint.revisions() if self._checkpoint else ()
        yield from ((entry.point, entry.revision) for entry in self.entries)
