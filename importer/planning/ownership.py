"""Which documents are ours where `_origin` can't tell: the application has dropped it, or copied it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

from ...shared.format.model import Point
from ...shared.format.redacting import redactors
from ...shared.log.chain import Log
from ...shared.log.section import Section
from ...shared.state.restore import fold_at
from ...shared.state.versions import Key, last_versions
from ..pins.view import PinnedView
from ..stores.base import Pin, Position, Store
from .standing import is_superseded, own_intent, was_built_from

# Takes documents without `_origin`, and gives the source of each that an import has written.
Claim = Callable[[Collection[Key]], dict[Key, str]]


def claim_by_changes(sections: Callable[[], Iterable[Section]]) -> Claim:
    """For entities that change after the position: each was there unless its first change inserts it."""

    def claim(keys: Collection[Key]) -> dict[Key, str]:
        waiting, found = set(keys), dict[Key, str]()
        for change in (change for section in sections() for change in section.changes()) if keys else ():
            if (key := (change.collection, change.id)) in waiting:
                waiting.remove(key)
                if change.op != "insert":
                    found[key] = change.owner
        return found

    return claim


class Past:
    """What a store has been given. It reads the log only when it is asked."""

    def __init__(self, store: Store, log: Log, position: Position) -> None:
        self._store = store
        self._log = log
        self._position = position
        self._is_superseded = is_superseded(log, position)

    def claim(self, keys: Collection[Key]) -> dict[Key, str]:
        """An interrupted import may have written any of its entities."""
        log, position, found = self._log, self._position, dict[Key, str]()
        if keys and self._is_superseded:
            found = self._before_the_base(keys)
        elif keys and position.run and was_built_from(log, position):
            found = self._at(position.point, position.pins, keys)
        if keys and (intent := own_intent(log, position)):
            found |= self._at(intent.point, intent.pins, keys)
        return found

    def _at(self, point: Point, pins: list[Pin], keys: Collection[Key]) -> dict[Key, str]:
        if not pins:
            changes = last_versions(self._log, set(keys), point).items()
            return {key: change.owner for key, change in changes if change.op != "remove"}
        (view := PinnedView(self._log, point, pins)).survey()
        live = {(each.collection, each.id): each.owner for each in view.state(self._store, self._position)[1]}
        return {key: live[key] for key in keys if key in live}

    def _before_the_base(self, keys: Collection[Key]) -> dict[Key, str]:
        """A revision that was read again or folded can't tell when it came, and counts as imported."""
        log, position, wanted = self._log, self._position, set(keys)
        found = {key: "" for key in keys if self._is_erased(key)}
        for section in log.sections(until=log.changelog(log.first).end):
            first_at = section.revision.first_at
            is_later = first_at and first_at > position.point and not section.revision.folded
            for change in () if is_later else section.changes():
                if (key := (change.collection, change.id)) in wanted:
                    if change.op != "remove":
                        found[key] = change.owner
                    elif first_at:
                        found.pop(key, None)
        claimed = Counter(name for name, _ in found)
        doubtful = {name for name, count in claimed.items() if count > self._most_unmarked(name)}
        return {key: source for key, source in found.items() if key[0] not in doubtful or not source}

    def unaccounted(self, collection: str) -> list[str]:
        """The unmarked documents among which some of ours may be, whose ids only a replaced past had."""
        if not self._is_superseded or (lacking := self._most_unmarked(collection)) <= 0:
            return []
        store, id_type = self._store, self._position.collections[collection].id_type
        keys = [(collection, entity_id) for entity_id in store.unmarked_ids(collection, id_type)]
        if len(claimed := self.claim(keys)) in (len(keys), lacking):
            return []
        imported = self._surely_imported(collection)
        deleted = len(imported) - len(store.owners(collection, imported, id_type))
        return [key[1] for key in keys if key not in claimed] if len(claimed) + deleted < lacking else []

    def _surely_imported(self, collection: str) -> list[str]:
        """The entities that the base still shows as they were at the position."""
        is_live: dict[str, bool] = {}
        for section in self._log.sections(until=self._log.changelog(self._log.first).end):
            if (first_at := section.revision.first_at) and first_at <= self._position.point:
                own = (change for change in section.changes() if change.collection == collection)
                is_live |= {change.id: change.op != "remove" for change in own}
        return [entity_id for entity_id in is_live if is_live[entity_id]]

    def _most_unmarked(self, collection: str) -> int:
        """Any more are the application's own, under ids that the log has come to use since."""
        position = self._position
        if position.summary is None or position.interrupted:  # There is no count, so the guard has to ask.
            return 0
        return position.summary.entities.get(collection, 0) - self._store.count(collection, position.log)

    @cached_property
    def _is_erased(self) -> Callable[[Key], bool]:
        by_collection = redactors(self._log.redactions)
        return lambda key: key[0] in by_collection and by_collection[key[0]].erases(key[1])

    def copies(self, collection: str, ids: Collection[str], present: int) -> set[str]:
        """Of documents with an `_origin` of release 1.0.0, those whose id the log never had.

        `present` counts all that look like ours. A replaced past can have had other ids, so there only a
        surplus shows copies. After a switch of logs nothing does, and the guard asks.
        """
        position = self._position
        if self._is_superseded:
            if position.summary is None or present <= position.summary.entities.get(collection, 0):
                return set()
        elif not was_built_from(self._log, position):
            return set()
        ever = fold_at(self._log, None, [collection]).entities[collection].ever_ids() if ids else ()
        return {name for name in set(ids).difference(ever) if not self._is_erased((collection, name))}
