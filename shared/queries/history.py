"""One entity through time: its versions, and the revision behind each field."""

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


def history(log: Log, collection: str, entity_id: str, at: str | None = None) -> list[Version]:
    """Every version, oldest first."""
    log.require_collection(collection)
    versions: list[Version] = []
    points = Points(log)
    for change in changes_to(log, (collection, entity_id), *points.cut(at)):
        before = versions[-1].change if versions else None
        unchanged = Difference(change.op, collection, entity_id, before, change, change.action)
        versions.append(Version(change.run, change, between(before, change) or unchanged))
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
