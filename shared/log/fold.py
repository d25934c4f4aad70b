"""Changes -> the last change per entity. Restoring, importing, exporting and reconciling all use it."""

from collections.abc import Iterable

from ..format.model import Change
from .changelog import Section

Key = tuple[str, str]
Folded = dict[Key, Change]


def fold_into(folded: Folded, changes: Iterable[Change], *, keep_removals: bool = False) -> None:
    """Entries end up keyed by (collection, id), in the order of their last changes."""
    for change in changes:
        key = (change.collection, change.id)
        folded.pop(key, None)
        if keep_removals or change.op != "remove":
            folded[key] = change


def fold(
    sections: Iterable[Section], collection: str | None = None, *, keep_removals: bool = False
) -> Folded:
    folded: Folded = {}
    for section in sections:
        if collection is None:
            fold_into(folded, section.changes(), keep_removals=keep_removals)
        elif collection in section.revision.counts:
            changes = (change for change in section.changes() if change.collection == collection)
            fold_into(folded, changes, keep_removals=keep_removals)
    return folded
