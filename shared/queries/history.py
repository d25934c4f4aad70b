"""One entity through time: its versions, and the revision behind each field."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..errors import UsageError
from ..format.model import Change
from ..log.chain import Log
from ..records.storable import decode
from ..state.points import Points
from ..state.versions import versions as changes_to
from ..text import did_you_mean
from .deltas import KeyPath, leaves, same, spell
from .diff import Difference, between


class Version(NamedTuple):
    run: int
    change: Change
    difference: Difference

    def origin(self) -> dict[str, Any]:
        revision = self.change.revision
        return {
            "run": self.run,
            "source": self.change.owner,
            "revision": revision.revision,
            "commit": revision.commit,
            "date": revision.date,
            "file": self.difference.latest.file or None,
            "action": self.change.action or None,
        }


def as_versions(changes: Iterable[Change]) -> list[Version]:
    """One entity's changes, oldest first, each with what it did."""
    versions: list[Version] = []
    for change in changes:
        before = versions[-1].change if versions else None
        unchanged = Difference(change.op, change.collection, change.id, before, change, change.action)
        versions.append(Version(change.run, change, between(before, change) or unchanged))
    return versions


def history(log: Log, collection: str, entity_id: str, at: str | None = None) -> list[Version]:
    """Every version, oldest first."""
    log.require_collection(collection)
    points = Points(log)
    versions = as_versions(changes_to(log, (collection, entity_id), *points.cut(at)))
    if not versions:
        known = points.fold(at, [collection]).entities[collection].ever_ids()
        hint = (
            did_you_mean(entity_id, known) or f" `tagledger export {collection} --fields _id` lists the ids."
        )
        raise UsageError(f"`{collection}` has never had the id `{entity_id}`.{hint}")
    return versions


class Blame(NamedTuple):
    field: str
    value: Any
    version: Version


def blame(log: Log, collection: str, entity_id: str, at: str | None = None) -> list[Blame]:
    versions = history(log, collection, entity_id, at)
    if (last := versions[-1].change).op == "remove":
        raise UsageError(
            f"`{entity_id}` was removed at {last.revision.label}. "
            "Name an earlier point with --at, or see its versions with `tagledger history`."
        )
    return blame_of(versions)


def blame_of(versions: Iterable[Version]) -> list[Blame]:
    """The last version's fields. A removal has none."""
    blamed: dict[KeyPath, Blame] = {}
    for version in versions:
        fields = () if version.change.op == "remove" else leaves(decode(bytes(version.change.doc)))
        blamed = {
            path: old
            if (old := blamed.get(path)) and same(old.value, value)
            else Blame(spell(path), value, version)
            for path, value in fields
        }
    return list(blamed.values())
