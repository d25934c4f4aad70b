"""Unique indexes: a value belongs to the entity that has it, and a record that wants it too has to wait."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...shared.format.model import Change
from ...shared.records.settings import Settings
from ...shared.records.spool import Doc
from ...shared.records.unique import Taken, UniqueValues
from ...shared.state.fold import Entities
from ...shared.text import shortened
from .entities import State

# The values that an entity had, and those that it wants.
Move = tuple[set[Taken], set[Taken]]


class Clash(NamedTuple):
    fields: tuple[str, ...]
    holder: str

    def __str__(self) -> str:
        return f"has the same `{', '.join(self.fields)}` as `{shortened(self.holder)}`, under a unique index"


def _each_taken(changes: Iterable[Change], values: UniqueValues) -> Iterator[tuple[Taken, str]]:
    return ((taken, change.id) for change in changes for taken in values(change.doc))


def clash_under_new_index(state: State, collection: str, before: Mapping[str, Settings]) -> str | None:
    """Describes two entities that shared a value before the index came. A Gate judges only changes."""
    values, holders = UniqueValues(collection, state.settings), dict[Taken, str]()
    is_new = collection in before and values.rules not in (b"", UniqueValues(collection, before).rules)
    for taken, entity_id in _each_taken(state.entities(collection).changes(), values) if is_new else ():
        if (holder := holders.setdefault(taken, entity_id)) != entity_id:
            return f"`{shortened(entity_id)}` {Clash(taken.fields, holder)}"
    return None


class Gate:
    """It has to be asked about every change to the collection, before the change is made."""

    def __init__(self, entities: Entities, values: UniqueValues) -> None:
        self._entities = entities
        self.values = values
        # Filled once an entity's values change, and from the checkpoint only with those that are asked for.
        self._holders: dict[Taken, str] = {}
        self._has_begun = False
        self._looked_up: set[Taken] = set()

    def _look_up(self, moves: Mapping[str, Move]) -> None:
        entities, holders = self._entities, self._holders
        is_listed = entities.knows_values(self.values.rules)
        if not self._has_begun:
            self._has_begun = True
            recent = (change for change in entities.recent.values() if change.op != "remove")
            holders.update(_each_taken(recent if is_listed else entities.changes(), self.values))
        if is_listed:
            unknown = {taken for _, wanted in moves.values() for taken in wanted if taken not in holders}
            unknown -= self._looked_up
            self._looked_up |= unknown
            near = entities.unchanged_near(taken.digest for taken in unknown)
            holders.update(found for found in _each_taken(near, self.values) if found[0] in unknown)

    def refusals(self, offers: Mapping[str, Doc | None]) -> dict[str, Clash]:
        """The offers are judged together, so values can swap. None is a removal. The rest count as made."""
        moves: dict[str, Move] = {}
        for entity_id, doc in offers.items():
            entity = self._entities.get(entity_id)
            had = self.values(entity.doc) if entity else set[Taken]()
            self._holders.update(dict.fromkeys(had, entity_id))
            if (wanted := self.values(doc) if doc else set[Taken]()) != had:
                moves[entity_id] = had, wanted
        if moves:
            self._look_up(moves)
        refused = self._try(moves)
        # One may have been refused for the sake of another, which was refused later.
        while 0 < len(refused) < len(moves):
            refused = self._try(moves := {name: move for name, move in moves.items() if name in refused})
        return refused

    def _try(self, moves: Mapping[str, Move]) -> dict[str, Clash]:
        holders, refused = self._holders, dict[str, Clash]()

        def give_up(entity_id: str, values: set[Taken]) -> None:
            for taken in values:
                if holders.get(taken) == entity_id:
                    del holders[taken]

        for entity_id, (had, wanted) in moves.items():
            give_up(entity_id, had - wanted)
        for entity_id, (had, wanted) in moves.items():
            if clashes := [Clash(taken.fields, holders[taken]) for taken in wanted - had if taken in holders]:
                refused[entity_id] = min(clashes)
            else:
                holders.update(dict.fromkeys(wanted, entity_id))
        # One that is refused keeps its old values, so whoever was to get those is refused too.
        returning = list(refused)
        for entity_id in returning:
            had, wanted = moves[entity_id]
            give_up(entity_id, wanted - had)
            for taken in sorted(had - wanted, key=repr):
                if (heir := holders.get(taken, "")) in moves and heir not in refused:
                    refused[heir] = Clash(taken.fields, entity_id)
                    returning.append(heir)
                holders[taken] = entity_id
        return refused
