"""The converter for what release 1.0.0 wrote. No other code that reads a log knows about that release.

Release 1.0.0 wrote format 1, which differs from today's format in these ways:

- A changelog has no `body`, and its digest covers every byte before the last line.
- A problem has no code, no field and no row digests. Each bad record has a problem of its own.
- Each disputed id has a problem of its own.
- A hold doesn't say which bad rows it is for.

A rewrite copies such problems and holds into a base of the current format, and checkpoints store the open
problems too. So an old problem is recognised by its missing code, and never by the format of its file.

Converted data has to encode to the bytes that it was decoded from, since `verify` makes each checkpoint again
and compares. That is why an old problem gets no code, and stays unclassified.
"""

import hashlib
from collections.abc import Container

from msgspec import structs

from .claims import place_of
from .model import ANY_ROW, Findings, Problem

# The causes of the problems about one row begin with these words.
_ROW_CAUSES = ("the row ", "the line ", "has no usable id", "`")


class _Format1Problem(Problem, frozen=True):
    """A problem without a code, which works out from its other fields what a code would tell."""

    @property
    def is_unreadable(self) -> bool:
        """Whether the problem is about a whole file, and not about one record or row."""
        # A problem about one record names the record, or else gives a line. A syntax error gives a line too,
        # so only the cause tells those two apart.
        is_about_a_row = bool(self.line) and self.cause.startswith(_ROW_CAUSES)
        return self.record is None and not is_about_a_row

    @property
    def disputed_id(self) -> str | None:
        """The id in dispute, or None if the problem is about something else.

        Only the key marks a dispute's problem: it is a digest of just the collection and the id.
        """
        dispute_key = hashlib.sha256(ascii((self.collection, self.record)).encode()).hexdigest()[:16]
        return self.record if self.key == dispute_key else None


def has_body_digest(format_version: int) -> bool:
    """Return whether a changelog of this format has a `body`. If not, its digest covers the whole file."""
    return format_version != 1


def upgrade_problem(problem: Problem) -> Problem:
    """Return a problem that was decoded from a changelog or a checkpoint, converted if it is an old one."""
    return problem if problem.is_classified else _Format1Problem(*structs.astuple(problem))


def upgrade_holds(findings: Findings, open_keys: Container[str]) -> None:
    """Fill in `held_by` for the old holds in a revision's findings, in place.

    `held_by` has the digests of the bad rows that an "unread" hold is for.

    A hold that came with a new problem in its file is taken to be for any bad row of that file. Other holds
    get no rows, so they end as soon as the file can be read. `open_keys` are the keys of the problems that
    were open before the revision, so this step can't be taken when one revision is decoded alone.
    """
    places = {
        place_of(problem)
        for problem in findings.problems
        if not problem.is_classified and problem.key not in open_keys
    }
    if not places:
        return
    for note in findings.claims:
        for claim in note.claims or ():
            if claim.hold == "unread" and place_of(claim) in places:
                claim.held_by = (ANY_ROW,)
