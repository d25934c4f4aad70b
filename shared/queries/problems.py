"""Each problem's life in the log: when it opened, what it holds, and when it was mended."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from ..format.claims import ClaimBook, place_of
from ..format.model import MAX_LISTED_IDS, Place, Problem, RevisionHead
from ..log.chain import Log
from ..state.entry import Entry, Opening, follow_problems
from ..state.restore import head_ledger


class ProblemHistory(Struct):
    problem: Problem
    opened: RevisionHead
    run: int
    # When the run that recorded it was made: from then on the database kept the held values.
    recorded: str
    # The ids that it still holds.
    held: list[str]
    closed: RevisionHead | None = None

    @classmethod
    def of(cls, opening: Opening, closed: RevisionHead | None = None) -> "ProblemHistory":
        return cls(opening.problem, opening.revision, opening.run, opening.recorded, [], closed)

    def as_json(self) -> dict[str, Any]:
        fields = {name: value or None for name, value in msgspec.structs.asdict(self.problem).items()}
        del fields["marks"], fields["detail"]
        return fields | {
            "examples": self.problem.examples,
            "ids": self.problem.ids,
            "held": self.held,
            "run": self.run,
            "commit": self.opened.commit,
            "since": self.opened.date,
            "recorded": self.recorded,
            "open": self.closed is None,
            "resolved": self.closed and {"revision": self.closed.revision, "date": self.closed.date},
        }


def problem_histories(log: Log, *, closed_too: bool = False) -> list[ProblemHistory]:
    """The open ones in the order in which they opened, after any that are closed."""
    still_open, book = head_ledger(log).findings()
    _fill_in_held(histories := [*map(ProblemHistory.of, still_open.values())], book)
    so_far: dict[str, Opening] = {}
    entries = map(Entry.of, log.sections() if closed_too else ())
    return [
        ProblemHistory.of(each, entry.revision)
        for entry in entries
        for each in follow_problems(so_far, entry)
    ] + histories


def _fill_in_held(histories: list[ProblemHistory], book: ClaimBook) -> None:
    held: defaultdict[tuple[str, Place], dict[str, None]] = defaultdict(dict)
    for collection, entity_id, claims in book.held():
        for place in claims:
            held[collection, place][entity_id] = None
    for history in histories:
        there = held[history.problem.collection, place_of(history.problem)]
        history.held = [name for name in history.problem.ids if name in there]
        for name in history.held:
            del there[name]
    for history in histories:
        if len(history.problem.ids) == MAX_LISTED_IDS:
            history.held += held.pop((history.problem.collection, place_of(history.problem)), ())
