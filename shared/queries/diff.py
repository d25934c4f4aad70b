"""The net difference between two points of the log."""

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
from ..state.points import Points
from ..state.restore import fold_at
from ..state.versions import Key, last_versions
from ..text import did_you_mean
from .deltas import Delta, deltas

Folded = dict[Key, Change]


class Filters(Struct, frozen=True):
    """An empty list lets everything through. Ids can be globs."""

    collections: Sequence[str] = ()
    sources: Sequence[str] = ()
    ids: Sequence[str] = ()
    ops: Sequence[Op] = ()

    def check(self, log: Log) -> None:
        for collection in self.collections:
            log.require_collection(collection)
        for source in self.sources:
            log.require_source(source)

    def admits(self, key: Key) -> bool:
        return (not self.collections or key[0] in self.collections) and (
            not self.ids or any(_matches(key[1], glob) for glob in self.ids)
        )


def _matches(entity_id: str, glob: str) -> bool:
    return entity_id == glob or fnmatchcase(entity_id, glob)


class Difference(NamedTuple):
    op: Op
    collection: str
    id: str
    before: Change | None
    after: Change | None
    action: str

    @property
    def latest(self) -> Change:
        change = self.after or self.before
        assert change
        return change

    def records(self) -> tuple[Record | None, Record | None]:
        return self.before and decode(bytes(self.before.doc)), self.after and decode(bytes(self.after.doc))

    def fields(self) -> list[Delta]:
        old, new = self.records()
        return list(deltas(old or {}, new or {}))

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


def tally(differences: Iterable[Difference]) -> dict[str, Counts]:
    counts: dict[str, Counts] = {}
    for item in differences:
        counts.setdefault(item.collection, dict.fromkeys(OPS, 0))[item.op] += 1
    return counts


def between(before: Change | None, after: Change | None) -> Difference | None:
    """What two versions of one entity amount to. A removal counts as no version."""
    action = after.action if after else ""
    before, after = (change if change and change.op != "remove" else None for change in (before, after))
    moved = bool(before and after and (before.owner, before.file) != (after.owner, after.file))
    op = classify_change(before and before.doc, after and after.doc, moved=moved)
    version = after or before
    return Difference(op, version.collection, version.id, before, after, action) if op and version else None


def diff(log: Log, first: str, second: str, filters: Filters) -> list[Difference]:
    """From one POINT to another, which may lie before it. In the order of the entities' last changes."""
    points = Points(log)
    (start, left_out), (end, also_left_out) = points.cut(first), points.cut(second)
    if not left_out and not also_left_out:
        return diff_span(log, start, end, filters)
    filters.check(log)
    folds = points.fold(first), points.fold(second)
    before, after = (_by_key(chain(fold.changes(to_keep=True), fold.recent())) for fold in folds)
    _require_ids(filters, before | after, list)
    return _differences(before, filter(filters.admits, before | after), after, filters)


def diff_span(log: Log, start: Point, end: Point, filters: Filters) -> list[Difference]:
    filters.check(log)
    earlier, later = sorted([start, end])
    changed = _by_key(Fold(Spool()).read(log.sections(earlier, later)).recent())
    _require_ids(filters, changed, lambda: fold_at(log, earlier).changes())
    keys = dict.fromkeys(filter(filters.admits, changed))
    state = last_versions(log, keys, earlier)
    before, after = (state, changed) if start <= end else (changed, state)
    return _differences(before, keys, after, filters)


def _by_key(changes: Iterable[Change]) -> Folded:
    return {(change.collection, change.id): change for change in changes}


def _differences(before: Folded, keys: Iterable[Key], after: Folded, filters: Filters) -> list[Difference]:
    return [
        difference
        for key in keys
        if (difference := between(before.get(key), after.get(key)))
        and (not filters.ops or difference.op in filters.ops)
        and (not filters.sources or difference.latest.owner in filters.sources)
    ]


def _require_ids(filters: Filters, changed: Folded, unchanged: Callable[[], Iterable[Change]]) -> None:
    known = {entity_id for _, entity_id in changed} if filters.ids else set[str]()
    for glob in filters.ids:
        if not any(_matches(entity_id, glob) for entity_id in known):
            known.update(change.id for change in unchanged())
            if not any(_matches(entity_id, glob) for entity_id in known):
                raise UsageError(f"No entity has the id `{glob}` at these points.{did_you_mean(glob, known)}")
