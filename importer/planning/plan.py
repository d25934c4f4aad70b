"""A Plan: the ordered writes that take a store to a point of the log, and what the guards need to know."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from heapq import merge
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from ...shared.format.model import START, Change, Point
from ...shared.log.chain import Log
from ...shared.memory import batched
from ...shared.records.settings import IdType, Index, Settings, history_name, stored_names
from ...shared.records.shapes import shape_of
from ...shared.records.spool import Spool
from ...shared.state.field_names import joined
from ...shared.state.fold import Fold
from ...shared.state.ledger import Ledger
from ...shared.state.restore import fold_at
from ...shared.state.summary import FieldNames, Summary
from ..pins.view import PinnedView
from ..stores.base import REVISIONS, UNMARKED, Mode, Owner, Pin, Position, Store, Write
from .compare import row_differences
from .documents import Documents
from .effects import Effect, Effects, State, measure_against_log, note_effect, spare_redacted
from .mending import Mending
from .ownership import Claim, Past, claim_by_changes
from .standing import is_superseded, own_intent, summary_at, was_built_from

_CHANGES_PER_LOOKUP = 100_000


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
    fields: FieldNames
    # Collection -> the copies that a reconcile has told from our documents by the log alone.
    copies: dict[str, int]

    def counts(self) -> dict[str, Counter[str]]:
        """Collection -> its number of writes by mode."""
        counts = {name: Counter[str]() for name in self.collections}
        for (name, mode), count in Counter((write.collection, write.mode) for write in self.writes).items():
            counts.setdefault(name, Counter())[mode] = count
        return counts

    def entities_before(self, collection: str) -> dict[str, int]:
        """By source. A document that has lost its `_origin` counts for each source that it could be from."""
        effect, summary = self.effects[collection], self.position.summary or Summary()
        if effect.before is None:
            effect.before = self.store.census(collection, self.position.log)
            unmarked = summary.entities.get(collection, 0) - sum(effect.before.values())
            for source, arrival in summary.sources.items() if unmarked > 0 else ():
                if collection in arrival.fed:
                    effect.before[source] = effect.before.get(source, 0) + unmarked
        return effect.before

    def indexes_to_keep(self, collection: str) -> list[Index]:
        """While it writes. The extractor vouches neither for a replaced past nor for a mix of pins.

        And under a new `id_type`, each document is there twice for a moment.
        """
        settings = self.collections[collection]
        is_shared = any(pin.shared and collection in pin.collections for pin in self.view.pins)
        is_unvouched = (is_superseded(self.log, self.position) or (is_shared and self.reconcile)) and any(
            write.collection == collection for write in self.writes
        )
        if is_unvouched or _retyped(self.store, self.position, {collection: settings.id_type}):
            return [index for index in settings.all_indexes if not index.unique]
        return settings.all_indexes

    @property
    def histories(self) -> list[str]:
        return _histories(self.stored, self.position, self.collections)

    def rows(self) -> Iterator[Write]:
        """The writes to history and revision rows. They are streamed, since they grow with the log."""
        documents = Documents(self.position.log, self.collections, self.fields)
        sections = self.view.sections(START if self.reconcile else self.position.point)
        history = documents.history_rows(sections, self.view.hidden_owners)
        revisions = documents.revision_rows(self.ledger.revisions())
        if stranded := self.view.stranded:
            history = merge(history, stranded.history_rows, key=attrgetter("id"))
            revisions = merge(revisions, stranded.revision_rows, key=attrgetter("id"))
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
    fields = _fields(log, position, summary)
    # Release 1.0.0 noted no fields, and only a past that is gone could tell them.
    is_unknown = position.run and not (position.summary or has_past)
    documents = Documents(
        position.log, position.collections | collections, dict.fromkeys(stored) if is_unknown else fields
    )
    past = Past(store, log, position)
    state: State = {}
    mending = Mending(store, position, past, documents)
    if reconcile:
        state = {name: {} for name in sorted({*stored} - {*_histories(stored, position, collections)})}
        for change in (live := list(changes)):
            state[change.collection][change.id] = change
        for name, entities in state.items():
            mending.compare(name, entities)
        changes = [
            change for change in live if change.id in mending.wrong[change.collection]
        ] + mending.removals
    claim = (
        claim_by_changes(partial(view.sections, position.point))
        if position.run and not reconcile
        else past.claim
    )
    writes, effects = _writes(store, position, documents, changes, claim)
    mending.complete(writes)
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
        fields=fields,
        copies=mending.copies,
    )


def _needs_reconcile(position: Position, collections: dict[str, Settings]) -> bool:
    """A collection that is new to the store may have a past, from before it was pruned."""
    for name in {*position.collections, *collections} if position.run else ():
        old, new = position.collections.get(name), collections.get(name)
        if (old or Settings()).history != (new or Settings()).history or (
            old
            and new
            and (
                old.types != new.types or shape_of(name, position.collections) != shape_of(name, collections)
            )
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


def _fields(log: Log, position: Position, summary: Summary) -> FieldNames:
    """Ours, in the store. A field that was redacted stays so."""
    before = position.summary
    if before is None and (position.run or position.intent) and was_built_from(log, position):
        intent = own_intent(log, position)
        before = summary_at(log, max(position.point, intent.point if intent else START), position)
    redacted: list[FieldNames] = [{each.collection: each.fields} for each in log.redactions]
    return joined(position.fields, before.fields if before else {}, summary.fields, *redacted)


def _writes(
    store: Store, position: Position, documents: Documents, changes: Iterable[Change], claim: Claim
) -> tuple[list[Write], Effects]:
    writes: list[Write] = []
    effects: Effects = defaultdict(Effect)
    log = position.log
    for some in batched(changes, _CHANGES_PER_LOOKUP):
        ids: defaultdict[str, list[str]] = defaultdict(list)
        for change in some:
            ids[change.collection].append(change.id)
        id_types: dict[str, IdType] = {name: documents.layout(name).shape.id_type for name in ids}
        owners = {name: store.owners(name, listed, id_types[name]) for name, listed in ids.items()}
        if not any(owners.values()):  # As in a first import.
            writes += [documents.entity("insert", change) for change in some if change.op != "remove"]
            continue
        # What lies under an id of a new type can't be an earlier import's.
        retyped = _retyped(store, position, id_types)
        unmarked = [
            (name, key)
            for name in owners.keys() - retyped
            for key, owner in owners[name].items()
            if owner == UNMARKED
        ]
        for (name, entity_id), source in claim(unmarked).items():
            owners[name][entity_id] = Owner(log, source)
        for change in some:
            if mode := _mode(change, owner := owners[change.collection].get(change.id), log):
                writes.append(write := documents.entity(mode, change))
                if owner:
                    note_effect(effects, write, owner)
    return writes, effects


def _retyped(store: Store, position: Position, id_types: Mapping[str, IdType]) -> set[str]:
    before = position.collections if store.has_native_ids else {}
    return {name for name, id_type in id_types.items() if name in before and before[name].id_type != id_type}


def _mode(change: Change, owner: Owner | None, log: str) -> Mode | None:
    """None for the removal of a document that isn't there, or isn't ours."""
    if owner and owner.log == log:
        return "remove" if change.op == "remove" else "replace"
    if change.op == "remove":
        return None
    return "adopt" if owner else "insert"
