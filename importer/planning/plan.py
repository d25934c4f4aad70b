"""A Plan: the ordered writes that take a store to a point of the log, and what the guards need to know."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from heapq import merge
from itertools import chain, islice
from operator import attrgetter

from msgspec import Struct

from ...shared.format.model import START, Change, Place, Point, RevisionHead
from ...shared.log.chain import Log
from ...shared.records.settings import Settings, history_name, stored_names
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.ledger import Ledger
from ...shared.state.restore import fold_at
from ...shared.state.summary import Summary
from ..pins.view import PinnedView
from ..stores.base import REVISIONS, Mode, Owner, Pin, Position, Store, Write
from .compare import differences, row_differences
from .documents import Documents
from .effects import Effect, Effects, State, measure_against_log, note_effect, spare_redacted
from .standing import is_superseded, summary_at, was_built_from

_CHANGES_PER_LOOKUP = 100_000
_NOWHERE, _NO_REVISION = Place(""), RevisionHead("", "", None, "")


class Plan(Struct, frozen=True):
    store: Store
    log: Log
    position: Position
    target: Point
    reconcile: bool
    # Whether the documents that it compares came from another log, or from one that left no position.
    switches: bool
    # Whether no point of the log tells what the store held: its past was replaced, or there are pins.
    by_store: bool
    # The settings and the summary are the target's.
    collections: dict[str, Settings]
    summary: Summary
    # Every collection that holds, or is to hold, documents of this log.
    stored: list[str]
    writes: list[Write]
    effects: Effects
    # Its revisions get a row.
    ledger: Ledger
    view: PinnedView

    def counts(self) -> dict[str, Counter[str]]:
        """Collection -> its number of writes by mode."""
        counts = {name: Counter[str]() for name in self.collections}
        for (name, mode), count in Counter((write.collection, write.mode) for write in self.writes).items():
            counts.setdefault(name, Counter())[mode] = count
        return counts

    def entities_before(self, collection: str) -> dict[str, int]:
        """By source."""
        effect = self.effects[collection]
        if effect.before is None:
            effect.before = self.store.census(collection, self.position.log)
        return effect.before

    @property
    def histories(self) -> list[str]:
        return _histories(self.stored, self.position, self.collections)

    def rows(self) -> Iterator[Write]:
        """The writes to history and revision rows. They are streamed, since they grow with the log."""
        documents = Documents(self.position.log, self.collections)
        history = documents.history_rows(self.view.sections(START if self.reconcile else self.position.point))
        revisions = documents.revision_rows(self.ledger.revisions())
        if stranded := self.view.stranded:
            history = merge(history, map(documents.typed_row, stranded.history_rows), key=attrgetter("id"))
            revisions = merge(
                revisions, map(documents.typed_row, stranded.revision_rows), key=attrgetter("id")
            )
        rows = chain(history, revisions)
        if self.reconcile:
            return row_differences(self.store, self.position.log, [*self.histories, REVISIONS], rows)
        return rows


def make_plan(
    store: Store, log: Log, position: Position, target: Point, pins: list[Pin], *, reconcile: bool
) -> Plan:
    view, superseded = PinnedView(log, target, pins), is_superseded(log, position)
    reconcile = reconcile or superseded or _needs_reconcile(position, view.collections(position))
    if reconcile := reconcile or not view.can_go_on(position):
        view.survey()
    collections = view.collections(position)
    has_past = was_built_from(log, position) and bool(position.run or position.intent)
    switches = reconcile and not (has_past or superseded)
    by_store = superseded or bool(pins or position.pins or (position.intent and position.intent.pins))
    stored = _stored(store, position, collections)
    documents = Documents(position.log, collections)
    # History rows are read while they are written.
    if any(settings.history for settings in collections.values()):
        log.verify(1 if reconcile else position.run + 1, target.run)
    if reconcile and pins:
        fold, changes, summary = view.state(store, position)
    elif reconcile or position.point == START:
        fold = fold_at(log, target)
        summary, changes = fold.ledger.summary(), fold.changes(to_keep=True)
    else:
        fold = Fold(Spool()).read(view.sections(position.point))
        summary, changes = fold.ledger.summary(summary_at(log, position.point, position)), fold.recent()
    state: State = {}
    if reconcile:
        state = {name: {} for name in sorted({*stored} - {*_histories(stored, position, collections)})}
        changes = _mending(store, position.log, documents, list(changes), state)
    writes, effects = _writes(store, position.log, documents, changes)
    if by_store:
        spare_redacted(effects, log)
    elif reconcile and not switches:
        effects = measure_against_log(effects, log, position, target, state)
    return Plan(
        store=store,
        log=log,
        position=position,
        target=target,
        reconcile=reconcile,
        switches=switches,
        by_store=by_store,
        collections=collections,
        summary=summary,
        stored=stored,
        writes=writes,
        effects=effects,
        ledger=fold.ledger,
        view=view,
    )


def _needs_reconcile(position: Position, collections: dict[str, Settings]) -> bool:
    """A collection that is new to the store may have a past, from before it was pruned."""
    for name in {*position.collections, *collections} if position.run else ():
        old, new = position.collections.get(name), collections.get(name)
        if (old or Settings()).history != (new or Settings()).history or (
            old and new and old.types != new.types
        ):
            return True
    return position.interrupted


def _stored(store: Store, position: Position, collections: dict[str, Settings]) -> list[str]:
    earlier = position.claimed_collections
    if store.ignores_case:  # A collection that was renamed by letter case is the same table.
        current = {name.lower() for name in stored_names(collections)}
        earlier = [name for name in earlier if name.lower() not in current]
    return list(dict.fromkeys([*stored_names(collections), *earlier]))


def _histories(stored: list[str], position: Position, collections: dict[str, Settings]) -> list[str]:
    """Those of `stored` that hold history rows, or did."""
    known = {*collections, *position.collections}
    histories = {history_name(name) for name in known} - known | {*stored_names(collections)} - {*collections}
    return [name for name in stored if name in histories]


def _mending(store: Store, log: str, documents: Documents, live: list[Change], state: State) -> list[Change]:
    """The changes that make the state's collections hold the live entities, which it is filled with."""
    for change in live:
        state[change.collection][change.id] = change
    as_write = partial(documents.entity, "replace")
    drift = {
        name: differences(store.scan(name, log), changes, lambda change: store.encode(as_write(change)))
        for name, changes in state.items()
    }
    return [change for change in live if change.id in drift[change.collection]] + [
        Change("remove", name, entity_id, _NOWHERE, b"", "", _NO_REVISION, 0)
        for name, found in drift.items()
        for entity_id, kind in found.items()
        if kind == "extra"
    ]


def _writes(
    store: Store, log: str, documents: Documents, changes: Iterable[Change]
) -> tuple[list[Write], Effects]:
    writes: list[Write] = []
    effects: Effects = defaultdict(Effect)
    remaining = iter(changes)
    while some := list(islice(remaining, _CHANGES_PER_LOOKUP)):
        ids: defaultdict[str, list[str]] = defaultdict(list)
        for change in some:
            ids[change.collection].append(change.id)
        owners = {collection: store.owners(collection, listed) for collection, listed in ids.items()}
        for change in some:
            if mode := _mode(change, owner := owners[change.collection].get(change.id), log):
                writes.append(write := documents.entity(mode, change))
                if owner:
                    note_effect(effects, write, owner)
    return writes, effects


def _mode(change: Change, owner: Owner | None, log: str) -> Mode | None:
    """None for the removal of a document that isn't there, or isn't ours."""
    if owner and owner.log == log:
        return "remove" if change.op == "remove" else "replace"
    if change.op == "remove":
        return None
    return "adopt" if owner else "insert"
