"""Sources and collections that have left the config. Their entities stay until `--prune`."""

from collections.abc import Mapping
from functools import cache, partial

from msgspec import structs

from ...shared.format.model import RevisionHead
from ..readers.collection import Collections
from ..readers.handler import HandlerReader, forget_handler
from ..readers.vanished import resolve_vanished
from ..state.entities import State
from ..state.writer import ChangelogWriter


def prune(
    state: State, writer: ChangelogWriter, gone: Mapping[str, list[str]], collections: Collections
) -> None:
    claims = cache(partial(collections.gather_claims, pruning=True))
    emptied: set[str] = set()
    for source, names in gone.items():
        cursor = state.cursors[source]
        state.begin(RevisionHead(source, cursor.revision, cursor.commit, cursor.date, "pruned"))
        for name in names:
            if name == HandlerReader.name:
                emptied.update(forget_handler(state, source, claims))
            else:
                emptied.add(name)
                claims(name).forget(source)
                resolve_vanished(state, name, source, lambda field: False)
        writer.add_revision(even_if_empty=True)
        readings = {name: reading for name, reading in cursor.readings.items() if name not in names}
        state.move_cursor(source, structs.replace(cursor, readings=readings) if readings else None)
    still_read = {name for cursor in state.cursors.values() for name in cursor.readings}
    for name in emptied - collections.mapped.keys() - still_read:
        state.forget_if_empty(name)
