"""The net difference between two points of the log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ..errors import UsageError
from ..format.model import OPS, Change, Counts, Op, Point
from ..log.chain import Log
from ..log.fold import Folded, Key, fold
from ..log.points import Points
from ..records.fields import Record
from ..records.storable import decode
from ..text import did_you_mean
from .deltas import Delta, deltas


@dataclass(frozen=True)
class Filters:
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

    def matches_id(self, entity_id: str) -> bool:
        return not self.ids or any(entity_id == glob or fnmatchcase(entity_id, glob) for glob in self.ids)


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
        return self.before and decode(self.before.doc), self.after and decode(self.after.doc)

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
            "old": self.before and self.before.doc,
            "new": self.after and self.after.doc,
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
    if before and after:
        if before.doc == after.doc and (before.owner, before.file) == (after.owner, after.file):
            return None
        return Difference(
            "move" if before.doc == after.doc else "update", after.collection, after.id, before, after, action
        )
    if after:
        return Difference("insert", after.collection, after.id, None, after, action)
    return Difference("remove", before.collection, before.id, before, None, action) if before else None


def diff(log: Log, first: str, second: str, filters: Filters) -> list[Difference]:
    """From one POINT to another, which may lie before it. In the order of the entities' last changes."""
    points = Points(log)
    (start, left_out), (end, also_left_out) = points.cut(first), points.cut(second)
    if not left_out and not also_left_out:
        return diff_span(log, start, end, filters)
    filters.check(log)
    before, after = (fold(points.sections(text), keep_removals=True) for text in (first, second))
    return _differences(before, before | after, after, filters)


def diff_span(log: Log, start: Point, end: Point, filters: Filters) -> list[Difference]:
    filters.check(log)
    earlier, later = sorted([start, end])
    changed = fold(log.sections(earlier, later), keep_removals=True)
    state = fold(log.sections(until=earlier)) if changed or filters.ids else {}
    return (
        _differences(state, changed, changed, filters)
        if start <= end
        else _differences(changed, changed, state, filters)
    )


def _differences(before: Folded, keys: Iterable[Key], after: Folded, filters: Filters) -> list[Difference]:
    _require_ids(filters, before, after)
    found: list[Difference] = []
    for key in keys:
        if (not filters.collections or key[0] in filters.collections) and filters.matches_id(key[1]):
            difference = between(before.get(key), after.get(key))
            if (
                difference
                and (not filters.ops or difference.op in filters.ops)
                and (not filters.sources or difference.latest.owner in filters.sources)
            ):
                found.append(difference)
    return found


def _require_ids(filters: Filters, *states: Folded) -> None:
    known = {entity_id for state in states for _, entity_id in state} if filters.ids else set[str]()
    for glob in filters.ids:
        if glob not in known and not any(fnmatchcase(entity_id, glob) for entity_id in known):
            raise UsageError(f"No entity has the id `{glob}` at these points.{did_you_mean(glob, known)}")
