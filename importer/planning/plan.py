"""A Plan: the ordered writes that take a store to a point of the log, and what the guards need to know."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ...shared.format.model import START, Point
from ...shared.log.chain import Log
from ...shared.log.fold import Key, fold
from ...shared.records.settings import Settings, history_name, stored_names
from ..stores.base import REVISIONS, Position, Store, Write
from .compare import differences, row_differences
from .documents import Documents
from .effects import Effect, Effects, measure_against_log
from .standing import was_built_from


def needs_reconcile(position: Position, collections: dict[str, Settings]) -> bool:
    """A collection that is new to the store may have a past, from before it was pruned."""
    for name in {*position.collections, *collections} if position.run else ():
        old, new = position.collections.get(name), collections.get(name)
        if (old or Settings()).history != (new or Settings()).history or (
            old and new and old.types != new.types
        ):
            return True
    return position.interrupted


class Plan:
    def __init__(self, store: Store, log: Log, position: Position, target: Point, *, reconcile: bool) -> None:
        self._store = store
        self._log = log
        self.position = position
        self.target = target
        self.collections = log.collections(target)
        self.reconcile = reconcile or needs_reconcile(position, self.collections)
        self.effects: Effects = defaultdict(Effect)
        self._documents = Documents(position.log, self.collections)
        earlier = position.claimed_collections
        if store.ignores_case:  # A collection that was renamed by letter case is the same table.
            current = {name.lower() for name in stored_names(self.collections)}
            earlier = [name for name in earlier if name.lower() not in current]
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
                    if count:
                        effect.added += 1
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
        on_this_log = was_built_from(self._log, self.position)
        writes = self._against_owners(writes, count=not on_this_log)
        if on_this_log:
            measure_against_log(self.effects, self._log, self.position, self.target, state)
        return writes
