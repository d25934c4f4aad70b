"""Computes the net difference between two points of the log, entity by entity."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any, NamedTuple

from msgspec import Raw, Struct

from ..errors import UsageError
from ..format.model import OPS, Change, Counts, Op, Point, classify_change
from ..log.chain import Log
from ..records.fields import Record
from ..records.spool import Spool
from ..records.storable import decode
from ..state.fold import Fold
from ..state.points import PointResolver
from ..state.restore import EntityKey, fold_at, read_last_changes
from ..text import did_you_mean
from .deltas import FieldDelta, diff_fields

_LastChanges = dict[EntityKey, Change]


class Filters(Struct, frozen=True):
    """The collections, sources, ids and operations that a query is limited to.

    An empty list lets everything through. Ids can be globs.
    """

    collections: Sequence[str] = ()
    sources: Sequence[str] = ()
    ids: Sequence[str] = ()
    ops: Sequence[Op] = ()

    def check(self, log: Log) -> None:
        """Raise UsageError if a filter names a collection or a source that the log has never had."""
        for collection in self.collections:
            log.require_collection(collection)
        for source in self.sources:
            log.require_source(source)

    def matches_entity(self, key: EntityKey) -> bool:
        """Return whether the entity passes the filters on collections and ids."""
        collection, entity_id = key
        if self.collections and collection not in self.collections:
            return False
        return not self.ids or any(_matches_id(entity_id, glob) for glob in self.ids)


def _matches_id(entity_id: str, glob: str) -> bool:
    return entity_id == glob or fnmatchcase(entity_id, glob)


class Difference(NamedTuple):
    """How one entity differs between two points, however many changes lie between them."""

    op: Op
    collection: str
    id: str
    # The entity's last change at each point, or None where the entity doesn't exist.
    before: Change | None
    after: Change | None
    # The name that business logic gave to the last change at the second point, if any.
    action: str

    @property
    def latest(self) -> Change:
        """The entity's version at the second point or, if it was removed, at the first."""
        change = self.after or self.before
        assert change
        return change

    def records(self) -> tuple[Record | None, Record | None]:
        """Return the decoded records before and after, with None where the entity doesn't exist."""
        return self.before and decode(bytes(self.before.doc)), self.after and decode(bytes(self.after.doc))

    def fields(self) -> list[FieldDelta]:
        """Return the fields that differ between the two records."""
        old, new = self.records()
        return list(diff_fields(old or {}, new or {}))

    def as_json(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "collection": self.collection,
            "id": self.id,
            "source": self.latest.owner,
            "file": self.latest.file or None,
            "action": self.action or None,
            "old": self.before and Raw(bytes(self.before.doc)),
            "new": self.after and Raw(bytes(self.after.doc)),
            "fields": self.fields() if self.op == "update" else [],
        }


def count_differences(differences: Iterable[Difference]) -> dict[str, Counts]:
    """Count the differences by collection and operation."""
    counts: dict[str, Counts] = {}
    for difference in differences:
        counts.setdefault(difference.collection, dict.fromkeys(OPS, 0))[difference.op] += 1
    return counts


def compare_versions(before: Change | None, after: Change | None) -> Difference | None:
    """Return the difference between two versions of one entity, or None if they are the same.

    Each version is the entity's last change at some point. A removal counts as no version.
    """
    action = after.action if after else ""
    if before and before.op == "remove":
        before = None
    if after and after.op == "remove":
        after = None
    moved = bool(before and after and (before.owner, before.file) != (after.owner, after.file))
    op = classify_change(before and before.doc, after and after.doc, moved=moved)
    version = after or before
    return Difference(op, version.collection, version.id, before, after, action) if op and version else None


def diff(log: Log, first: str, second: str, filters: Filters) -> list[Difference]:
    """Return the differences from one POINT to another, which may lie before it.

    They come in the order of the entities' last changes.
    """
    points = PointResolver(log)
    start, excluded_at_start = points.resolve_cut(first)
    end, excluded_at_end = points.resolve_cut(second)
    if not excluded_at_start and not excluded_at_end:
        return diff_span(log, start, end, filters)
    # A date that excludes revisions is no prefix of the log, so both states have to be read in full.
    filters.check(log)
    folds = points.fold(first), points.fold(second)
    before, after = (
        _by_key(chain(fold.live_changes(use_spool=True), fold.recent_changes())) for fold in folds
    )
    _require_ids(filters, before | after, lambda: ())
    return _compare_states(before, filter(filters.matches_entity, before | after), after, filters)


def diff_span(log: Log, start: Point, end: Point, filters: Filters) -> list[Difference]:
    """Return the differences from `start` to `end`, in either direction.

    Only the entities that changed between the two points are looked up.
    """
    filters.check(log)
    earlier, later = sorted([start, end])
    changed = _by_key(Fold(Spool()).read(log.sections(earlier, later)).recent_changes())
    _require_ids(filters, changed, lambda: fold_at(log, earlier).live_changes())
    keys = dict.fromkeys(filter(filters.matches_entity, changed))
    state = read_last_changes(log, keys, earlier)
    before, after = (state, changed) if start <= end else (changed, state)
    return _compare_states(before, keys, after, filters)


def _by_key(changes: Iterable[Change]) -> _LastChanges:
    return {(change.collection, change.id): change for change in changes}


def _compare_states(
    before: _LastChanges, keys: Iterable[EntityKey], after: _LastChanges, filters: Filters
) -> list[Difference]:
    """Return the differences of these entities that pass the filters on operations and sources."""
    differences = filter(None, (compare_versions(before.get(key), after.get(key)) for key in keys))
    return [
        difference
        for difference in differences
        if (not filters.ops or difference.op in filters.ops)
        and (not filters.sources or difference.latest.owner in filters.sources)
    ]


def _require_ids(filters: Filters, changed: _LastChanges, unchanged: Callable[[], Iterable[Change]]) -> None:
    """Raise UsageError if an id filter matches no entity.

    `unchanged` reads the remaining entities. That is slow, so it is called only if none in `changed` matches.
    """
    if not filters.ids:
        return
    known = {entity_id for _, entity_id in changed}
    for glob in filters.ids:
        if not any(_matches_id(entity_id, glob) for entity_id in known):
            known.update(change.id for change in unchanged())
            if not any(_matches_id(entity_id, glob) for entity_id in known):
                raise UsageError(f"No entity has the id `{glob}` at these points.{did_you_mean(glob, known)}")
