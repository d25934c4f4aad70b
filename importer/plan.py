"""A Plan: the ordered writes that take a store to a point of the log, and what the guards need to know."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..shared.fold import Folded, Key, fold
from ..shared.log import Log
from ..shared.model import START, Point
from ..shared.settings import Settings, history_name, stored_names
from .chain import lies_on
from .compare import differences, row_differences
from .documents import Documents
from .store import REVISIONS, Position, Store, Write


@dataclass
class Effect:
    """The net effect on one collection, against the last finished position."""

    # Source -> its entities before; None until a guard needs it.
    before: dict[str, int] | None = None
    gone: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    added: int = 0
    # Ids taken by documents that aren't ours.
    foreign: list[str] = field(default_factory=list[str])


def needs_reconcile(position: Position, collections: dict[str, Settings]) -> bool:
    return position.interrupted or any(
        (old.types, old.history) != (new.types, new.history)
        if (new := collections.get(name))
        else old.history
        for name, old in position.collections.items()
    )


class Plan:
    def __init__(self, store: Store, log: Log, position: Position, target: Point, *, reconcile: bool) -> None:
        self._store = store
        self._log = log
        self.position = position
        self.target = target
        self.collections = log.collections(target)
        self.reconcile = reconcile or needs_reconcile(position, self.collections)
        self.effects: defaultdict[str, Effect] = defaultdict(Effect)
        self._documents = Documents(position.log, self.collections)
        earlier = [
            *stored_names(position.collections),
            *(position.intent.collections if position.intent else []),
        ]
        # Every collection that holds, or is to hold, documents of this log.
        self.stored = list(dict.fromkeys([*stored_names(self.collections), *earlier]))
        self.writes = self._reconciling() if self.reconcile else self._advancing()

    def counts(self) -> dict[str, Counter[str]]:
        """Collection -> its number of writes by mode."""
        counts = {name: Counter[str]() for name in self.collections}
        for (name, mode), count in Counter((write.collection, write.mode) for write in self.writes).items():
            counts.setdefault(name, Counter())[mode] = count
        return counts

    def entities_before(self, collection: str) -> dict[str, int]:
        effect = self.effects[collection]
        if effect.before is None:
            effect.before = self._store.census(collection, self.position.log)
        return effect.before

    def rows(self) -> Iterator[Write]:
        """The writes to history and revision rows. They are streamed, since they grow with the log."""
        start = START if self.reconcile else self.position.point
        streams = {
            history_name(name): self._documents.history_rows(self._log.sections(start, self.target), name)
            for name, settings in self.collections.items()
            if settings.history
        } | {REVISIONS: self._documents.revision_rows(self._log.sections(start, self.target))}
        for name in self._former_histories():
            streams[name] = iter(())
        for name, rows in streams.items():
            yield from row_differences(self._store, self.position.log, name, rows) if self.reconcile else rows

    def _former_histories(self) -> list[str]:
        known = {*self.collections, *self.position.collections}
        current = stored_names(self.collections)
        return [
            name
            for name in map(history_name, sorted(known))
            if name in self.stored and name not in {*current, *known}
        ]

    def _advancing(self) -> list[Write]:
        folded = fold(self._log.sections(self.position.point, self.target), keep_removals=True)
        entity = self._documents.entity
        writes = [
            entity("remove" if change.op == "remove" else "insert", change) for change in folded.values()
        ]
        del folded
        return self._against_owners(writes, count=True)

    def _against_owners(self, writes: list[Write], *, count: bool) -> list[Write]:
        """Learn who has each id now: that tells an insert from a replacement, and finds foreign documents."""
        by_collection: defaultdict[str, list[Write]] = defaultdict(list)
        for write in writes:
            by_collection[write.collection].append(write)
        needless: set[int] = set()
        for collection, listed in by_collection.items():
            effect = self.effects[collection]
            owners = self._store.owners(collection, [write.id for write in listed])
            for write in listed:
                owner = owners.get(write.id)
                ours = owner is not None and owner.log == self.position.log
                if write.mode == "remove":
                    if not ours:
                        needless.add(id(write))
                    elif count and owner:
                        effect.gone[str(owner.source)].append(write.id)
                elif ours:
                    write.mode = "replace"
                else:
                    effect.added += count
                    if owner:
                        write.mode = "adopt"
                        effect.foreign.append(write.id)
        return [write for write in writes if id(write) not in needless] if needless else writes

    def _reconciling(self) -> list[Write]:
        state = fold(self._log.sections(until=self.target))
        histories = {*self._former_histories(), *stored_names(self.collections)} - self.collections.keys()
        expected: dict[str, dict[str, Write]] = {name: {} for name in self.stored if name not in histories}
        for (collection, entity_id), change in state.items():
            expected[collection][entity_id] = self._documents.entity("insert", change)
        found: dict[Key, Write] = {
            (collection, write.id): write
            for collection, writes in expected.items()
            for write in differences(self._store, self.position.log, collection, writes)
        }
        del expected
        writes = [found.pop(key) for key in state if key in found] + list(found.values())
        on_this_log = lies_on(self._log, self.position)
        writes = self._against_owners(writes, count=not on_this_log)
        if on_this_log:
            self._measure_against_log(state)
        return writes

    def _measure_against_log(self, state: Folded) -> None:
        """The store may be half written, so the log tells what stood at the last finished position.

        What an interrupted import was allowed to do stays allowed.
        """
        intent = self.position.intent
        intent = intent if intent and lies_on(self._log, intent) else None
        intended = Point(intent.run, intent.revision) if intent else START

        def state_at(point: Point) -> Folded:
            return state if point == self.target else fold(self._log.sections(until=point))

        before = state_at(intended if intent and intent.allow_removals else self.position.point)
        censuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for key, change in before.items():
            censuses[key[0]][change.owner] += 1
            if key not in state:
                self.effects[key[0]].gone[change.owner].append(key[1])
        for collection, _ in state.keys() - before.keys():
            self.effects[collection].added += 1
        for collection in {*self.collections, *self.effects}:
            self.effects[collection].before = censuses[collection]
        if intent and intent.adopt and any(effect.foreign for effect in self.effects.values()):
            adoptable = state_at(intended)
            for collection, effect in self.effects.items():
                effect.foreign = [name for name in effect.foreign if (collection, name) not in adoptable]
