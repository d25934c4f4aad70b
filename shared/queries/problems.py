"""Reads each problem's life from the log: when it opened, what it holds, and when it was mended."""

from collections import defaultdict
from typing import Any

from msgspec import Struct, structs

from ..format.claims import NotedClaims, place_of
from ..format.model import MAX_LISTED_IDS, Place, Problem, RevisionHeader
from ..log.chain import Log
from ..state.entry import LedgerEntry, OpenProblem, update_open_problems
from ..state.restore import read_head_ledger


class ProblemHistory(Struct):
    """A problem, with when it opened, which entities it holds, and whether it has been mended."""

    problem: Problem
    # The revision and run that first recorded the problem.
    opened: RevisionHeader
    run: int
    # The time at which that run was made. From then on, a database kept the held values.
    recorded: str
    # The ids of the entities that the problem still holds.
    held: list[str]
    # The revision that mended the problem, or None while it is open.
    closed: RevisionHeader | None = None

    @classmethod
    def from_open_problem(cls, opened: OpenProblem, closed: RevisionHeader | None = None) -> "ProblemHistory":
        """Make a history that lists no held ids."""
        return cls(opened.problem, opened.revision, opened.run, opened.recorded_at, [], closed)

    def as_json(self) -> dict[str, Any]:
        stored = zip(Problem.__struct_encode_fields__, structs.astuple(self.problem), strict=True)
        fields = {key: value or None for key, value in stored}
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


def read_problem_histories(log: Log, *, closed_too: bool = False) -> list[ProblemHistory]:
    """Return the open problems, in the order in which they opened.

    With `closed_too`, the mended problems come before them. Finding those reads the whole log.
    """
    open_problems, book = read_head_ledger(log).findings()
    still_open = [*map(ProblemHistory.from_open_problem, open_problems.values())]
    _fill_in_held(still_open, book)
    closed: list[ProblemHistory] = []
    if closed_too:
        open_so_far: dict[str, OpenProblem] = {}
        for entry in map(LedgerEntry.from_section, log.sections()):
            for problem in update_open_problems(open_so_far, entry):
                closed.append(ProblemHistory.from_open_problem(problem, entry.revision))
    return closed + still_open


def _fill_in_held(histories: list[ProblemHistory], book: NotedClaims) -> None:
    """Set each history's `held` to the ids that the problem lists and that its place still holds.

    An id counts for only the first problem that lists it. A problem whose list was cut off at MAX_LISTED_IDS
    also gets the remaining ids that its place holds.
    """
    held: defaultdict[tuple[str, Place], dict[str, None]] = defaultdict(dict)
    for collection, entity_id, claims in book.held():
        for place in claims:
            held[collection, place][entity_id] = None
    for history in histories:
        held_here = held[history.problem.collection, place_of(history.problem)]
        history.held = [entity_id for entity_id in history.problem.ids if entity_id in held_here]
        for entity_id in history.held:
            del held_here[entity_id]
    for history in histories:
        if len(history.problem.ids) == MAX_LISTED_IDS:
            history.held += held.pop((history.problem.collection, place_of(history.problem)), ())
