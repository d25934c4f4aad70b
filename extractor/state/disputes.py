"""Ids whose claims disagree, or don't merge: one problem for each place that has the say about some."""

from collections import defaultdict
from collections.abc import Callable

from ...shared.format.claims import place_of
from ...shared.format.model import Place, Problem
from ..digest import digest_of
from ..problems import Tally
from .entities import State
from .file_problems import report


def is_dispute(found: Problem) -> bool:
    return found.code in (
        "bad-merge",
        "disputed-id",
        "disputed-save",
        "not-unique",
    ) or found.key == _key_by_id(found.collection, found.record)


def _key_by_id(collection: str, entity_id: str | None) -> str:
    """Release 1.0.0 opened a problem for each id. Those stay as they are until they are mended."""
    return digest_of(collection, entity_id)


class Disputes:
    def __init__(
        self, state: State, collection: str, describe: Callable[[str, bool], Problem | None]
    ) -> None:
        """`describe` gives an id's problem, in full or only to be counted."""
        self._state = state
        self._collection = collection
        self._describe = describe
        self._places: dict[str, Place] = {}
        self._ids: defaultdict[Place, set[str]] = defaultdict(set)
        self._changed: set[Place] = set()
        # A redaction can have ended a dispute that the log has as open.
        self._doubted = {place_of(found) for found in state.problems_of(collection) if is_dispute(found)}

    def recall(self, entity_id: str, place: Place | None) -> None:
        """As the log has it already."""
        if place:
            self.update(entity_id, place)
            self._changed.clear()

    def update(self, entity_id: str, place: Place | None) -> None:
        """`place` has the say about the id; None if the id is not in dispute."""
        if (
            self._state.problems
            and (own_key := _key_by_id(self._collection, entity_id)) in self._state.problems
        ):
            if place is None:
                self._state.resolve(own_key)
        elif place != (before := self._places.get(entity_id)):
            if before:
                self._ids[self._places.pop(entity_id)].remove(entity_id)
            if place:
                self._places[entity_id] = place
                self._ids[place].add(entity_id)
            self._changed.update(filter(None, (before, place)))

    def report(self) -> None:
        self._changed.update(place for place in self._doubted if not self._ids[place])
        self._doubted.clear()
        for place in sorted(self._changed):
            key = digest_of(self._collection, *place, "disputed")
            each = (self._describe(name, not number) for number, name in enumerate(sorted(self._ids[place])))
            if problems := Tally(filter(None, each)).problems():
                report(self._state, key, problems[0], place, self._collection)
            else:
                self._state.resolve(key)
        self._changed.clear()
