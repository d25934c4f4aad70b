"""Follows one entity through time: its versions, and the revision behind each of its fields."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..errors import UsageError
from ..format.model import Change
from ..log.chain import Log
from ..records.storable import decode
from ..state.points import PointResolver
from ..state.restore import read_entity_changes
from ..text import did_you_mean
from .deltas import KeyPath, format_key_path, is_same_value, iter_leaves
from .diff import Difference, compare_versions


class EntityVersion(NamedTuple):
    """One change to an entity, with its run and its difference from the version before."""

    run: int
    change: Change
    difference: Difference

    def origin(self) -> dict[str, Any]:
        """Return where and when the change was made, as the keys that `--json` prints."""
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


def build_versions(changes: Iterable[Change]) -> list[EntityVersion]:
    """Pair each of one entity's changes, given oldest first, with its difference from the one before."""
    versions: list[EntityVersion] = []
    for change in changes:
        before = versions[-1].change if versions else None
        # A change that left the record and its file as they were is shown as it was recorded.
        unchanged = Difference(change.op, change.collection, change.id, before, change, change.action)
        versions.append(EntityVersion(change.run, change, compare_versions(before, change) or unchanged))
    return versions


def read_history(log: Log, collection: str, entity_id: str, at: str | None = None) -> list[EntityVersion]:
    """Return the entity's versions up to the POINT `at`, oldest first. Raise UsageError if it has none."""
    log.require_collection(collection)
    points = PointResolver(log)
    versions = build_versions(read_entity_changes(log, (collection, entity_id), *points.resolve_cut(at)))
    if not versions:
        known = points.fold(at, [collection]).entities[collection].all_ids()
        hint = (
            did_you_mean(entity_id, known) or f" `tagledger export {collection} --fields _id` lists the ids."
        )
        raise UsageError(f"`{collection}` has never had the id `{entity_id}`.{hint}")
    return versions


class FieldBlame(NamedTuple):
    """A field of an entity, with its value and the version that last changed that value."""

    field: str
    value: Any
    version: EntityVersion


def blame(log: Log, collection: str, entity_id: str, at: str | None = None) -> list[FieldBlame]:
    """Return the entity's fields at the POINT `at`, each with the version that last changed it.

    Raises UsageError if the entity doesn't exist there.
    """
    versions = read_history(log, collection, entity_id, at)
    last = versions[-1].change
    if last.op == "remove":
        raise UsageError(
            f"`{entity_id}` was removed at {last.revision.label}. "
            "Name an earlier point with --at, or see its versions with `tagledger history`."
        )
    return blame_versions(versions)


def blame_versions(versions: Iterable[EntityVersion]) -> list[FieldBlame]:
    """Return the last version's fields, each with the version that last changed it. A removal has none."""
    blamed: dict[KeyPath, FieldBlame] = {}
    for version in versions:
        previous = blamed
        blamed = {}
        if version.change.op == "remove":
            continue
        for path, value in iter_leaves(decode(bytes(version.change.doc))):
            old = previous.get(path)
            if old and is_same_value(old.value, value):
                blamed[path] = old
            else:
                blamed[path] = FieldBlame(format_key_path(path), value, version)
    return list(blamed.values())
