"""Each problem's life in the log: when it opened, what it holds, and when it was mended."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec

from ..format.claims import ClaimBook, Place, place_of
from ..format.model import MAX_LISTED_IDS, Problem, RevisionHead
from ..log.chain import Log


@dataclass
class ProblemHistory:
    problem: Problem
    opened: RevisionHead
    run: int
    # When the run that recorded it was made: from then on the database kept the held values.
    recorded: str
    # The ids that it still holds.
    held: list[str]
    closed: RevisionHead | None = None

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
    """In the order in which they opened."""
    everything: list[ProblemHistory] = []
    still_open: dict[str, ProblemHistory] = {}
    book = ClaimBook()
    for section in log.sections():
        findings = section.findings()
        for key in findings.resolved:
            if history := still_open.pop(key, None):
                history.closed = section.revision
        for problem in findings.problems:
            if problem.key in still_open:
                still_open[problem.key].problem = problem
            else:
                recorded = section.changelog.header.created
                everything.append(
                    history := ProblemHistory(problem, section.revision, section.point.run, recorded, [])
                )
                still_open[problem.key] = history
        for note in findings.claims:
            book.apply(note)
    _fill_in_held(list(still_open.values()), book)
    return everything if closed_too else list(still_open.values())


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
