"""Ids for which different places have different records: one problem for each place that wins some."""

from collections import defaultdict
from collections.abc import Callable

from ...shared.format.claims import Place
from ...shared.format.model import Problem
from ..digest import digest_of
from ..problems import Tally, shared_id
from .contest import Contest
from .entities import State
from .file_problems import report


def is_dispute(found: Problem) -> bool:
    return found.code in ("disputed-id", "disputed-save") or found.key == _key_by_id(
        found.collection, found.record
    )


def _key_by_id(collection: str, entity_id: str | None) -> str:
    """Release 1.0.0 opened a problem for each id. Those stay as they are until they are mended."""
    return digest_of(collection, entity_id)


class Disputes:
    def __init__(self, state: State, collection: str, contest_for: Callable[[str], Contest]) -> None:
        self._state = state
        self._collection = collection
        self._contest_for = contest_for
        self._winners: dict[str, Place] = {}
        self._won: defaultdict[Place, set[str]] = defaultdict(set)
        self._changed: set[Place] = set()

    def recall(self, entity_id: str, contest: Contest) -> None:
        """One that the log has already."""
        if contest.is_disputed:
            self.update(entity_id, contest)
            self._changed.clear()

    def update(self, entity_id: str, contest: Contest) -> None:
        winner = contest.winner[0] if contest.winner and contest.is_disputed else None
        if (own_key := _key_by_id(self._collection, entity_id)) in self._state.problems:
            if winner is None:
                self._state.resolve(own_key)
        elif winner != (before := self._winners.get(entity_id)):
            if before:
                self._won[self._winners.pop(entity_id)].remove(entity_id)
            if winner:
                self._winners[entity_id] = winner
                self._won[winner].add(entity_id)
            self._changed.update(filter(None, (before, winner)))

    def report(self) -> None:
        for place in sorted(self._changed):
            key = digest_of(self._collection, *place, "disputed")
            if ids := sorted(self._won[place]):
                report(self._state, key, self._problem(ids), place, self._collection)
            else:
                self._state.resolve(key)
        self._changed.clear()

    def _problem(self, ids: list[str]) -> Problem:
        code = (
            "disputed-save" if self._state.settings[self._collection].writer == "handler" else "disputed-id"
        )
        rivals = self._contest_for(ids[0]).rivals()
        names = [f"{f'{source}@{tag}' if tag else source}:{file}".rstrip(":") for source, tag, file in rivals]
        tally = Tally([shared_id(code, ids[0], names), *(shared_id(code, name, []) for name in ids[1:])])
        return tally.problems()[0]
