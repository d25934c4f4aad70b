"""From the claims to an id to its entity.

Of the records that claim an id the last wins, or all are merged. With holds alone the entity stays as it
is, and with no claim it goes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import cast

from msgspec import structs

from ...shared.format.claims import place_of
from ...shared.format.model import Claim, Place, Problem
from ...shared.records.spool import Doc
from ...shared.records.unique import UniqueValues
from ..problems import rejection, shared_id
from .contest import Contest, Say, claim_of, say_of
from .disputes import Disputes
from .entities import Kept, State
from .layers import Layering
from .says import Says
from .uniqueness import Clash, Gate

# An id with more claims has its contest kept, and only their changes recorded.
_FEW_CLAIMS = 4


@lru_cache(8)
def _lone_hold(place: Place, say: Say) -> list[Claim]:
    """The same list each time, so that a file's holds share a note."""
    return [claim_of(place, say)]


class Settler:
    def __init__(
        self,
        state: State,
        collection: str,
        sources: Collection[str],
        layering: Layering | None,
        *,
        keep_missing: bool,
    ) -> None:
        self._state = state
        self._collection = collection
        self._sources = sources
        self._layering = layering
        self._keep_missing = keep_missing
        self._entities = state.entities(collection)
        self._noted = state.claims(collection)
        self.says = Says(self._entities, self._noted)
        self.disputes = Disputes(state, collection, self._dispute)
        # Source and tag -> the ids that no file has any more, and that `on_missing: keep` has retained.
        self._kept: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._contests: dict[str, Contest] = {}
        # The ids to settle, each with the first file that touched it, and any further files.
        self._touched: dict[str, Place] = {}
        self._also_touched: defaultdict[str, list[Place]] = defaultdict(list)
        self._gate: Gate | None = None
        # The ids whose record a unique index keeps out. They are tried again whenever anything settles.
        self._waiting: dict[str, Place] = {}
        self._refused: dict[str, Clash] = {}
        self._restore()

    def _restore(self) -> None:
        for entity_id, claims in self._noted.items():
            for place, claim in claims.items():
                self.says[place][entity_id] = say_of(claim, merging=bool(self._layering))
                if claim.hold and claim.doc:
                    self.disputes.recall(entity_id, place)
                    self._waiting[entity_id] = place
            if not claims:
                self._kept[self._entities[entity_id].place[:2]].add(entity_id)
            elif len(claims) > 1 and not next(iter(claims.values())).layer and entity_id not in self._waiting:
                self.disputes.recall(entity_id, self._contest(entity_id).disputed_at)

    def tags_kept_no_longer(self, source: str) -> set[str]:
        return {
            tag
            for (owner, tag), ids in self._kept.items()
            if owner == source and ids and not self._keep_missing
        }

    def update(self, place: Place, updates: Mapping[str, Say | None]) -> None:
        """None withdraws the place's claim."""
        says, touched = self.says[place], self._touched
        for entity_id, say in updates.items():
            if say is None:
                says.pop(entity_id, None)
            else:
                says[entity_id] = say
            if touched.setdefault(entity_id, place) is not place:
                self._also_touched[entity_id].append(place)

    def reconsider(self, source: str, tag: str, files: Iterable[str]) -> None:
        """In a full read, the rules may have changed for claims that haven't."""
        for place in (Place(source, tag, file) for file in files) if self._noted or self._layering else ():
            says = self.says[place]
            for entity_id in sorted(says if self._layering else says.keys() & self._noted.keys()):
                self._touched.setdefault(entity_id, place)
        for entity_id in () if self._keep_missing else sorted(self._kept.get((source, tag), ())):
            self._touched.setdefault(entity_id, self._entities[entity_id].place)

    def _current_gate(self) -> Gate | None:
        """A handler can declare an index at any revision."""
        settings, gate = self._state.settings.get(self._collection), self._gate
        if settings is None or not any(index.unique for index in settings.all_indexes):
            self._gate = None
        else:
            values = UniqueValues(self._collection, self._state.settings)
            if not gate or gate.values.rules != values.rules:
                self._gate = Gate(self._entities, values)
        return self._gate

    def _offer(self, entity_id: str, places: list[Place]) -> Doc | None:
        """The record that the entity would have once it is settled, if no index stood in its way."""
        entity, say = self._entities.get(entity_id), self.says[places[0]].get(entity_id)
        if isinstance(say, Doc) and not (entity or self._layering or places[1:] or entity_id in self._noted):
            return say
        now: dict[Place, Say | None] = {**self._contest(entity_id).says}
        now.update((place, self.says[place].get(entity_id)) for place in places)
        says: dict[Place, Say] = {
            place: say
            for place, say in now.items()
            if say is not None and (entity or not isinstance(say, tuple))
        }
        if self._layering and says:
            doc = self._layering.stack(entity_id, says).doc
        else:
            doc = (winner := Contest(says.items(), self._sources).winner) and winner[1]
        return doc or (entity.doc if entity and (says or self._keep_missing) else None)

    def _screen(self) -> None:
        """Find the ids that a unique index refuses. They, and those that it did, are settled as contests."""
        gate, touched = self._current_gate(), self._touched
        # Without an index, layers can only be waiting because they don't fit.
        for entity_id, place in sorted(self._waiting.items()) if gate or not self._layering else ():
            touched.setdefault(entity_id, place)
            self._also_touched.setdefault(entity_id, [])
        offers = {
            entity_id: self._offer(entity_id, [place, *self._also_touched.get(entity_id, ())])
            for entity_id, place in (touched.items() if gate else ())
        }
        self._refused = gate.refusals(offers) if gate else {}
        for entity_id in self._refused:
            self._also_touched.setdefault(entity_id, [])

    def settle(self, action: str = "") -> None:
        self._screen()
        put, collection, entity_of = self._state.put, self._collection, self._entities.get
        noted, also_touched, says = self._noted, self._also_touched, self.says
        # As lists they take less memory, and the changes can have it.
        touched = zip([*self._touched], [*self._touched.values()], strict=True)
        self._touched.clear()
        for entity_id, place in touched:
            say, entity = says[place].get(entity_id), entity_of(entity_id)
            if entity_id in also_touched or self._layering:
                self._settle_contested(entity_id, [place, *also_touched.get(entity_id, ())], action)
            elif entity_id in noted:
                if len(claims := noted[entity_id]) == 1 and place in claims and not claims[place].layer:
                    self._settle_alone(entity_id, place, say, action)
                else:
                    self._settle_contested(entity_id, [place], action)
            elif entity and entity.place != place:
                self._settle_contested(entity_id, [place], action)
            elif isinstance(say, Doc):
                put(collection, entity_id, say, place, action)
            else:
                self._settle_alone(entity_id, place, say, action)
        also_touched.clear()

    def _settle_alone(self, entity_id: str, place: Place, say: Say | None, action: str) -> None:
        """No other place has a claim to the id."""
        entity, claims = self._entities.get(entity_id), None
        if isinstance(say, Doc):
            self._state.put(self._collection, entity_id, say, place, action)
        elif say == "rejected" or (entity and say is not None):
            claims = _lone_hold(place, say)
        elif say is not None:  # There is nothing to hold.
            del self.says[place][entity_id]
        elif entity and self._keep_missing:
            claims = list[Claim]()
            self._kept[entity.place[:2]].add(entity_id)
        else:
            self._state.remove(self._collection, entity_id, action)
        self._state.note_claims(self._collection, entity_id, claims)

    def _contest(self, entity_id: str) -> Contest:
        """As the state has it, before the claims that are still to be settled."""
        if contest := self._contests.get(entity_id):
            return contest
        if (claims := self._noted.get(entity_id)) is not None:
            return Contest(
                ((place, say_of(claim, merging=bool(self._layering))) for place, claim in claims.items()),
                self._sources,
            )
        entity = self._entities.get(entity_id)
        return Contest([(entity.place, cast("Kept", entity.doc))] if entity else [], self._sources)

    def _settle_contested(self, entity_id: str, touched: list[Place], action: str) -> None:
        entity, contest = self._entities.get(entity_id), self._contest(entity_id)
        if entity:
            self._kept[entity.place[:2]].discard(entity_id)
            self.says[entity.place]  # It is looked up while the entity still tells what it says.
        for place in touched:
            contest.set(place, self.says[place].get(entity_id))
        for place in sorted(contest.unread) if not entity or (contest.winner and not self._layering) else ():
            del self.says[place][entity_id]
            contest.set(place, None)
            touched.append(place)
        self._contests.pop(entity_id, None)
        if entity_id in self._refused:
            self._keep_waiting(entity_id, contest)
            return
        was_waiting = self._waiting.pop(entity_id, None)
        if self._layering and contest.says:
            self._settle_layers(entity_id, contest, self._layering, action)
            return
        self.disputes.update(entity_id, contest.disputed_at)
        if len(contest.says) < 2:
            self._settle_alone(entity_id, *next(iter(contest.says.items()), (touched[0], None)), action)
            return
        if winner := contest.winner:
            self._state.put(self._collection, entity_id, winner[1], winner[0], action)
        if len(contest.says) > _FEW_CLAIMS:
            self._contests[entity_id] = contest
        if self._is_amendable(entity_id, layers=False) and not was_waiting:
            self._amend(entity_id, {place: claim_of(place, contest.says.get(place)) for place in touched})
        else:
            claims = [claim_of(place, contest.says[place]) for place in sorted(contest.says)]
            self._state.note_claims(self._collection, entity_id, claims)

    def _keep_waiting(self, entity_id: str, contest: Contest) -> None:
        """The claims keep the record, since the value can come free without a change to its file."""
        layering, says = self._layering, contest.says
        places = sorted(says, key=layering.rank if layering else None)
        top = contest.winner[0] if contest.winner and not layering else places[-1]
        claims = [structs.replace(claim_of(place, says[place]), layer=bool(layering)) for place in places]
        claims[places.index(top)].hold = "rejected"
        self._state.note_claims(self._collection, entity_id, claims)
        self._waiting[entity_id] = top
        self.disputes.update(entity_id, top)

    def _is_amendable(self, entity_id: str, *, layers: bool) -> bool:
        noted = self._noted.get(entity_id, {})
        return len(noted) > _FEW_CLAIMS and next(iter(noted.values())).layer == layers

    def _amend(self, entity_id: str, now: Mapping[Place, Claim]) -> None:
        noted = self._noted[entity_id]
        if changed := [
            claim for place, claim in now.items() if claim != noted.get(place, claim_of(place, None))
        ]:
            self._state.amend_claims(self._collection, entity_id, changed)

    def _settle_layers(self, entity_id: str, contest: Contest, layering: Layering, action: str) -> None:
        stack = layering.stack(entity_id, contest.says)
        if stack.doc:
            self._state.put(self._collection, entity_id, stack.doc, stack.place, action)
        if stack.claims and self._is_amendable(entity_id, layers=True):
            withdrawn = {place: claim_of(place, None) for place in self._noted[entity_id]}
            self._amend(entity_id, withdrawn | {place_of(claim): claim for claim in stack.claims})
        else:
            self._state.note_claims(self._collection, entity_id, stack.claims)
        self.disputes.update(entity_id, stack.place if stack.misfit else None)

    def _dispute(self, entity_id: str, in_full: bool) -> Problem | None:
        if clash := self._refused.get(entity_id):
            found = rejection("not-unique", entity_id, f"{clash}; mend one of the two")
            return found if entity_id in self._entities else structs.replace(found, ids=[])
        if self._layering:
            return self._layering.stack(entity_id, self._contest(entity_id).says).misfit
        code = (
            "disputed-save" if self._state.settings[self._collection].writer == "handler" else "disputed-id"
        )
        return shared_id(code, entity_id, self._contest(entity_id).rivals() if in_full else [])
