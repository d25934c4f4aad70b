"""Sources and collections that have left the config. Their entities stay until `--prune`."""

from collections.abc import Mapping

from msgspec import structs

from ...shared.format.model import Cursor, RevisionHead
from ..readers.handler import handler_problem_key, owned_by_handler
from ..state.claims import Claims
from ..state.writer import Ledger
from .source import SourceJob
from .steps import HANDLER


def leftovers(cursors: Mapping[str, Cursor], jobs: Mapping[str, SourceJob]) -> dict[str, list[str]]:
    """Source -> the collections, or the handler, that no longer read it."""
    gone = {
        source: [
            name for name in cursor.readings if source not in jobs or name not in jobs[source].fingerprints
        ]
        for source, cursor in cursors.items()
    }
    return {source: names for source, names in gone.items() if names}


def describe_leftovers(gone: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{'the handler' if name == HANDLER else name} of {source}"
        for source in gone
        for name in gone[source]
    ]


def prune(ledger: Ledger, gone: Mapping[str, list[str]], mapped: set[str]) -> None:
    recorder = ledger.recorder
    claims: dict[str, Claims] = {}
    emptied: set[str] = set()
    for source, names in gone.items():
        cursor = ledger.cursors[source]
        recorder.begin(source, cursor.revision)
        for name in names:
            if name == HANDLER:
                recorder.resolve(handler_problem_key(source))
                for collection, ids in owned_by_handler(ledger, source).items():
                    emptied.add(collection)
                    for entity_id in sorted(ids):
                        recorder.remove(collection, entity_id)
            else:
                emptied.add(name)
                if name not in claims:
                    claims[name] = Claims(recorder, name, keep_missing=False)
                for tag in claims[name].tags_of(source):
                    claims[name].replace(source, tag, {}, full=True)
        revision = RevisionHead(source, cursor.revision, cursor.commit, cursor.date, "pruned")
        ledger.close_revision(revision, even_if_empty=True)
        if readings := {name: reading for name, reading in cursor.readings.items() if name not in names}:
            ledger.cursors[source] = structs.replace(cursor, readings=readings)
        else:
            del ledger.cursors[source]
    still_read = {name for cursor in ledger.cursors.values() for name in cursor.readings}
    for name in emptied - mapped - still_read:
        if not recorder.entities[name]:
            ledger.settings.pop(name, None)
