"""Reporting disputed ids as problems.

An id is disputed if its claims have different records, if its layers don't merge, or if a unique index
refuses its record. Each dispute is attributed to one place, and the disputes of a place share one problem.
"""

from collections import defaultdict
from collections.abc import Callable

from ...shared.format.claims import place_of
from ...shared.format.model import Place, Problem
from ..digest import digest_of
from ..problems import ProblemAggregator
from .entities import State
from .file_problems import report_problem

_DISPUTE_CODES = ("bad-merge", "disputed-id", "disputed-save", "not-unique")


def is_dispute(problem: Problem) -> bool:
    """Return whether a problem is about disputed ids, and not about the content of one file."""
    return problem.code in _DISPUTE_CODES or problem.disputed_id is not None


class Disputes:
    """The disputed ids of one collection, grouped by the place that each is attributed to.

    The caller tells it about each id with `update`, and then calls `report` to record the problems.
    """

    def __init__(
        self, state: State, collection: str, describe: Callable[[str, bool], Problem | None]
    ) -> None:
        """`describe(entity_id, in_full)` returns the problem of one id.

        Only the first id of a place is described in full. The causes of the others are never shown.
        """
        self._state = state
        self._collection = collection
        self._describe = describe
        self._place_by_id: dict[str, Place] = {}
        self._ids_by_place: defaultdict[Place, set[str]] = defaultdict(set)
        # The places whose ids have changed since the last report.
        self._changed_places: set[Place] = set()
        open_disputes = [problem for problem in state.problems_of(collection) if is_dispute(problem)]
        # The first report checks these places too, since a redaction can have ended their disputes.
        self._unchecked_places = {place_of(problem) for problem in open_disputes}
        # An id that has an open problem to itself keeps that problem until its dispute ends.
        self._own_problem_keys = {
            problem.disputed_id: problem.key for problem in open_disputes if problem.disputed_id is not None
        }

    def restore(self, entity_id: str, place: Place | None) -> None:
        """Load a dispute that the log has already recorded, so that it isn't reported again."""
        if place:
            self.update(entity_id, place)
            self._changed_places.clear()

    def update(self, entity_id: str, place: Place | None) -> None:
        """Attribute an id's dispute to a place. A place of None means that the id is not disputed."""
        if entity_id in self._own_problem_keys:
            if place is None:
                self._state.resolve_problem(self._own_problem_keys.pop(entity_id))
            return
        old_place = self._place_by_id.get(entity_id)
        if place == old_place:
            return
        if old_place:
            del self._place_by_id[entity_id]
            self._ids_by_place[old_place].remove(entity_id)
            self._changed_places.add(old_place)
        if place:
            self._place_by_id[entity_id] = place
            self._ids_by_place[place].add(entity_id)
            self._changed_places.add(place)

    def report(self) -> None:
        """Open, update or resolve the problem of each place whose disputed ids have changed."""
        self._changed_places.update(
            place for place in self._unchecked_places if not self._ids_by_place[place]
        )
        self._unchecked_places.clear()
        for place in sorted(self._changed_places):
            key = digest_of(self._collection, *place, "disputed")
            ids = sorted(self._ids_by_place[place])
            described = (self._describe(entity_id, index == 0) for index, entity_id in enumerate(ids))
            if problems := ProblemAggregator(filter(None, described)).problems():
                report_problem(self._state, key, problems[0], place, self._collection)
            else:
                self._state.resolve_problem(key)
        self._changed_places.clear()
