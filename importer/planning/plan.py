"""Planning the writes that take a database to a point of the log.

There are two ways to plan. An incremental import writes the last change of each entity that changed since the
position. A reconcile compares every document with the log, and is used where that shortcut can't be trusted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from heapq import merge
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from ...shared.format.model import START, Change, Point
from ...shared.memory import batched
from ...shared.records.settings import Index, Settings, history_collection_name, stored_collection_names
from ...shared.records.shapes import build_document_shape
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.ledger import Ledger
from ...shared.state.restore import fold_at
from ...shared.state.summary import FieldNames, Summary, merge_field_names
from ..bookkeeping.baseline import Baseline, Lineage
from ..bookkeeping.imported_ids import IdGroups, empty_id_groups
from ..bookkeeping.position import Pin, Position
from ..pins.view import PinnedView
from ..stores.base import REVISIONS
from ..stores.writes import Write
from .documents import WriteBuilder
from .impact import Impact, approved_point, drop_redacted, measure_in_log
from .reconcile import Reconciler, row_repairs

_CHANGES_PER_LOOKUP = 100_000


class Target(Struct, frozen=True):
    """The log at the point that an import goes to, as this database's pins let it be seen."""

    point: Point
    view: PinnedView
    collections: dict[str, Settings]
    summary: Summary
    # Its revisions are those that get a row: the pending ones, or in a reconcile all of them.
    ledger: Ledger
    # Every collection that holds documents of the log, or is to hold them.
    stored_collections: list[str]
    # Those of them that are for history rows.
    history_collections: list[str]
    # The top-level fields that tagledger owns once the import has begun.
    fields: FieldNames


class Plan(Struct, frozen=True):
    """All that an import will write, and its impact for the guards to judge."""

    baseline: Baseline
    target: Target
    # Why every document was compared, or None for an incremental import.
    reconcile_reason: str | None
    # The writes of entities, in order. `rows` gives the other writes.
    writes: list[Write]
    impact: Impact
    # What changes in the journal of imported ids. See `lists_all_ids`.
    added_ids: IdGroups
    removed_ids: IdGroups

    @property
    def lists_all_ids(self) -> bool:
        """Whether `added_ids` holds every entity of the target, and not only those that are new."""
        return self.reconcile_reason is not None or self.baseline.lineage is Lineage.NEW

    def counts(self) -> dict[str, Counter[str]]:
        """Count the writes of entities, by collection and then by mode."""
        counts = {name: Counter[str]() for name in self.target.collections}
        for (name, mode), count in Counter(map(attrgetter("collection", "mode"), self.writes)).items():
            counts.setdefault(name, Counter())[mode] = count
        return counts

    def indexes_while_writing(self, collection: str) -> list[Index]:
        """Return the collection's indexes that may stay in place during the writes.

        The extractor has checked unique values for the log's own states. It hasn't for a mix of an old past
        and a new one, or for a mix of pins. Under a new `id_type`, each document is there twice for a moment.
        In those cases, unique indexes are dropped and built again.
        """
        baseline, settings = self.baseline, self.target.collections[collection]
        # A pin is `shared` if another source has also written to one of its source's collections.
        is_shared = any(pin.shared and collection in pin.collections for pin in self.target.view.pins)
        mixes_states = baseline.lineage is Lineage.BEFORE_REWRITE or (is_shared and self.reconcile_reason)
        is_unchecked = mixes_states and any(write.collection == collection for write in self.writes)
        earlier = baseline.position.data.collections.get(collection, settings)
        changes_id_type = baseline.store.has_native_ids and earlier.id_type != settings.id_type
        if is_unchecked or changes_id_type:
            return [index for index in settings.all_indexes if not index.unique]
        return settings.all_indexes

    def rows(self) -> Iterator[Write]:
        """Yield the writes of history rows and revision rows. They are streamed to bound memory.

        A reconcile yields only the writes that repair the stored rows. It keeps the rows that the database
        has of a source whose pin is orphaned, since the log can't give those any more.
        """
        position, target, view = self.baseline.position, self.target, self.target.view
        builder = WriteBuilder(position.log, target.collections, target.fields)
        sections = view.sections(START if self.reconcile_reason else position.point)
        history = builder.history_rows(sections, view.hidden_sources)
        revisions = builder.revision_rows(target.ledger.revisions())
        if view.orphaned:
            history = merge(history, view.orphaned.history_rows, key=attrgetter("id"))
            revisions = merge(revisions, view.orphaned.revision_rows, key=attrgetter("id"))
        rows = chain(history, revisions)
        if self.reconcile_reason is None:
            return rows
        return row_repairs(self.baseline.store, position.log, [*target.history_collections, REVISIONS], rows)


def make_plan(baseline: Baseline, point: Point, pins: list[Pin], reconcile_reason: str | None = None) -> Plan:
    """Plan the import up to `point`. It is a reconcile if the caller or the position gives a reason."""
    view = PinnedView(baseline.log, point, pins)
    if reason := reconcile_reason or _reason_to_reconcile(baseline, view):
        return _plan_reconcile(baseline, view, reason)
    return _plan_incremental(baseline, view)


def _reason_to_reconcile(baseline: Baseline, view: PinnedView) -> str | None:
    """Say why writing the pending changes wouldn't be enough, or return None if it would."""
    position = baseline.position
    if baseline.lineage is Lineage.FOREIGN:
        return "the database switches to another log"
    if baseline.lineage is Lineage.BEFORE_REWRITE:
        return "the log's past was replaced"
    if position.interrupted:
        return "an earlier import was interrupted, or left writes unconfirmed"
    if position.run and (name := _collection_stored_differently(position, view.collections(position))):
        return f"the types or the history of `{name}` changed"
    if not view.allows_incremental_import(position):
        return "the pins changed, or a pinned source's collections are affected"
    return None


def _collection_stored_differently(position: Position, collections: dict[str, Settings]) -> str | None:
    """Return a collection whose new settings change documents or rows that no pending change touches.

    A collection with `history` counts even if it is new, since it may have a past from before it was pruned.
    """
    before = position.data.collections
    for name in sorted({*before, *collections}):
        if before.get(name, Settings()).history != collections.get(name, Settings()).history:
            return name
        if name in before and name in collections:
            is_retyped = before[name].types != collections[name].types
            if is_retyped or build_document_shape(name, before) != build_document_shape(name, collections):
                return name
    return None


def _plan_incremental(baseline: Baseline, view: PinnedView) -> Plan:
    """Plan one write for each entity that changed after the position."""
    position = baseline.position
    if baseline.lineage is Lineage.NEW:  # A first import can start from the checkpoint.
        fold = fold_at(baseline.log, view.target)
        summary = fold.ledger.summary()
        changes = fold.live_changes(use_spool=True)
    else:
        fold = Fold(Spool()).read(view.sections(position.point))
        summary = fold.ledger.summary(baseline.summary_at(position.point))
        changes = fold.recent_changes()
    target = _describe_target(baseline, view, fold.ledger, summary, rows_from_run=position.run + 1)
    planner = _EntityPlanner(baseline, target)
    planner.add(changes)
    impact = planner.impact(switches_logs=False)
    return Plan(baseline, target, None, planner.writes, impact, planner.added_ids, planner.removed_ids)


def _plan_reconcile(baseline: Baseline, view: PinnedView, reason: str) -> Plan:
    """Plan one write for each document that differs from the log's state at the view's target."""
    state = view.read_state(baseline.store, baseline.position)
    target = _describe_target(baseline, view, state.ledger, state.summary, rows_from_run=1)
    planner = _EntityPlanner(baseline, target)

    entity_collections = sorted({*target.stored_collections} - {*target.history_collections})
    entities: dict[str, dict[str, Change]] = {name: {} for name in entity_collections}
    all_ids = empty_id_groups()
    for change in state.entities:
        entities[change.collection][change.id] = change
        all_ids[change.collection][change.place.source].append(change.id)
    reconciler = Reconciler(baseline, planner.builder, view.orphaned_sources)
    for name in entity_collections:
        reconciler.compare(name, entities[name])
    planner.add(
        change for change in state.entities if change.id in reconciler.ids_to_write[change.collection]
    )
    planner.add(reconciler.removals)
    reconciler.amend_writes(planner.writes)

    impact = planner.impact(switches_logs=baseline.lineage in (Lineage.NEW, Lineage.FOREIGN))
    # A half-written database would understate the losses, so they are measured in the log where possible.
    if not impact.switches_logs and is_prefix_of_log(baseline, view.pins):
        impact = measure_in_log(impact, baseline, target.point, entities)
    return Plan(baseline, target, reason, planner.writes, impact, all_ids, planner.removed_ids)


def is_prefix_of_log(baseline: Baseline, new_pins: list[Pin]) -> bool:
    """Whether points of the log describe the database both before and after the import.

    They don't after a rewrite, or with any pin, old or new. Then only its documents say what it held.
    """
    position = baseline.position
    intent = position.recovery.intent
    has_pins = new_pins or position.pins or (intent and intent.pins)
    return not has_pins and baseline.lineage is not Lineage.BEFORE_REWRITE


def _describe_target(
    baseline: Baseline, view: PinnedView, ledger: Ledger, summary: Summary, *, rows_from_run: int
) -> Target:
    """Work out the target's collections and fields, and verify the runs that history rows will come from.

    `rows_from_run` is the first of those runs.
    """
    log, position = baseline.log, baseline.position
    collections = view.collections(position)
    if any(settings.history for settings in collections.values()):
        log.verify(rows_from_run, view.target.run)  # Those runs are read only once writing has begun.

    current = stored_collection_names(collections)
    # These are the last finished import's collections, and any that an unfinished one may have written to.
    earlier = position.claimed_collections
    if baseline.store.ignores_case:  # A collection that was renamed by letter case is the same table.
        lower_names = {name.lower() for name in current}
        earlier = [name for name in earlier if name.lower() not in lower_names]
    stored = list(dict.fromkeys([*current, *earlier]))

    entity_names = {*collections, *position.data.collections}
    history_names = {history_collection_name(name) for name in entity_names} - entity_names
    history_names |= {*current} - {*collections}
    histories = [name for name in stored if name in history_names]

    # A field that was redacted stays tagledger's, so that a write removes it.
    redacted: list[FieldNames] = [{redaction.collection: redaction.fields} for redaction in log.redactions]
    fields = merge_field_names(position.data.fields, position.data.summary.fields, summary.fields, *redacted)
    return Target(view.target, view, collections, summary, ledger, stored, histories, fields)


class _EntityPlanner:
    """Turns changes into writes, whose modes depend on who has a document under each id now."""

    def __init__(self, baseline: Baseline, target: Target) -> None:
        self._baseline = baseline
        self._target = target
        log, data = baseline.position.log, baseline.position.data
        # If imports may have written unlisted fields, None makes the writes replace documents whole.
        owned_fields = dict.fromkeys(target.stored_collections) if data.fields_incomplete else target.fields
        self.builder = WriteBuilder(log, data.collections | target.collections, owned_fields)
        self.writes: list[Write] = []
        # The ids that are new to the database or to their source, and those that the log has given up.
        self.added_ids = empty_id_groups()
        self.removed_ids = empty_id_groups()
        # The documents that would be deleted, and those of other owners that would be overwritten.
        self._removals = empty_id_groups()
        self._overwritten: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, changes: Iterable[Change]) -> None:
        """Plan the writes for changes that are each the last of their entity."""
        owners_of, layout, build = self._baseline.ownership.owners, self.builder.layout, self.builder.entity
        for chunk in batched(changes, _CHANGES_PER_LOOKUP):
            ids = empty_id_groups()
            for change in chunk:
                ids[change.collection][change.place.source].append(change.id)
            owners = {
                name: owners_of(name, list(chain(*by_source.values())), layout(name).shape.id_type)
                for name, by_source in ids.items()
            }
            if any(owners.values()) or "remove" in map(attrgetter("op"), chunk):
                self._add_writes(chunk, owners)
                continue
            # Every change is an insert, as in a bulk load, so no change needs a look of its own.
            self.writes += [build("insert", change) for change in chunk]
            for name, by_source in ids.items():
                for source, its_ids in by_source.items():
                    self.added_ids[name][source] += its_ids

    def _add_writes(self, changes: list[Change], owners: dict[str, dict[str, str | None]]) -> None:
        """Plan each change's write, and note its effect on the journal and on the impact.

        `owners` has, by collection, each id that has a document. Its value is the source that owns the
        document, or None if the document isn't this log's.
        """
        append, build, added_ids = self.writes.append, self.builder.entity, self.added_ids
        is_first_import = self._baseline.lineage is Lineage.NEW
        for change in changes:
            collection, key, source = change.collection, change.id, change.place.source
            taken = owners[collection]
            if change.op == "remove":
                owner = taken.get(key)
                self.removed_ids[collection][owner or source].append(key)
                if owner is not None:  # Otherwise the document is gone already, or is somebody else's.
                    append(build("remove", change))
                    self._removals[collection][owner].append(key)
                continue
            if key not in taken:
                append(build("insert", change))
            elif taken[key] is None:
                append(build("adopt", change))
                self._overwritten[collection].append(key)
            else:
                append(build("replace", change))
                # The journal has the id already, unless the application has put a removed document back.
                if taken[key] == source and change.op != "insert" and not is_first_import:
                    continue
            added_ids[collection][source].append(key)

    def impact(self, *, switches_logs: bool) -> Impact:
        """Return the impact of the planned writes, measured against the documents that the database has.

        `switches_logs` says that those came from another log, or from one whose position is gone.
        """
        baseline, target = self._baseline, self._target
        saved = baseline.position.data
        is_prefix = is_prefix_of_log(baseline, target.view.pins)
        if not is_prefix:
            # Whoever redacted an entity has approved its removal, so the guards don't count it.
            drop_redacted(self._removals, baseline.log)

        def summary_before() -> Summary:
            if is_prefix and not switches_logs:
                # This point is the position, or the target of an interrupted import with approved removals.
                return baseline.summary_at(approved_point(baseline, target.point))
            return saved.summary

        def entities_before(collection: str) -> Counter[str]:
            # A count below `at_least` makes it look for unmarked documents too.
            return baseline.ownership.count(collection, at_least=saved.summary.entities.get(collection, 0))

        return Impact(
            settings_before=saved.collections,
            summary_before=summary_before,
            entities_before=cache(entities_before),
            settings_after=target.collections,
            summary_after=target.summary,
            removals=self._removals,
            overwritten=self._overwritten,
            switches_logs=switches_logs,
        )
