"""Pinned revisions that the log no longer has, after a `rebuild` or `compact`. The database's copy stands."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import msgspec

from ...shared.format.model import Change, Place, RevisionHead
from ...shared.format.redacting import redactors
from ...shared.log.chain import Log
from ...shared.records.settings import Settings, history_name
from ...shared.records.spool import Spool
from ...shared.records.storable import decode
from ..stores.base import REVISIONS, Origin, Store, Write


class Stranded:
    """What the store has of these sources, less what has been redacted since."""

    def __init__(
        self, store: Store, log: Log, sources: Collection[str], collections: Mapping[str, Settings]
    ) -> None:
        head = log.changelog(log.runs)
        self._store, self._name, self._sources = store, head.header.log, sources
        self._redactors = redactors(head.trailer.redactions)
        self._spool = Spool()
        # By source, before any redaction.
        self.found = Counter[str]()
        self.changes = [change for name in collections for change in self._entities(name)]
        # Each in the order of its ids.
        histories = (row for name, kept in collections.items() if kept.history for row in self._history(name))
        self.history_rows = sorted(histories, key=lambda row: row.id)
        self.revision_rows = [
            Write("insert", REVISIONS, row_id, doc, origin) for row_id, origin, doc in self._stored(REVISIONS)
        ]

    def _stored(self, collection: str) -> Iterator[tuple[str, Origin, bytes]]:
        for entity_id, data in self._store.scan(collection, self._name) if self._sources else ():
            origin, doc = self._store.decode(data)
            if origin.source in self._sources:
                yield entity_id, origin, doc

    def _redacted(self, collection: str, entity_id: str, doc: bytes) -> bytes | None:
        redactor = self._redactors.get(collection)
        return redactor.stored_doc(entity_id, doc) if redactor else doc

    def _entities(self, collection: str) -> Iterator[Change]:
        for entity_id, origin, stored in self._stored(collection):
            self.found[origin.source] += 1
            if doc := self._redacted(collection, entity_id, stored):
                revision = RevisionHead(origin.source, origin.revision, origin.commit, "")
                place = Place(origin.source, "", origin.file or "")
                yield Change("insert", collection, entity_id, place, self._spool.keep(doc), "", revision, 0)

    def _history(self, collection: str) -> Iterator[Write]:
        for row_id, origin, stored in self._stored(history_name(collection)):
            row = msgspec.json.decode(stored, type=dict[str, msgspec.Raw])
            if doc := self._redacted(collection, decode(row["id"]), bytes(row["doc"])):
                data = self._spool.keep(msgspec.json.encode(row | {"doc": msgspec.Raw(doc)}))
                yield Write("insert", history_name(collection), row_id, data, origin)
