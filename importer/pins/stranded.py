"""Pinned revisions that the log no longer has, after a `rebuild` or `compact`. The database's copy stands."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec

from ...shared.format.model import Change, Place, RevisionHead
from ...shared.format.redacting import redactors
from ...shared.log.chain import Log
from ...shared.records.extended import as_plain
from ...shared.records.settings import Settings, history_name
from ...shared.records.spool import Spool
from ...shared.records.storable import decode
from ..stores.base import REVISIONS, Origin, Position, Store, Write
from ..stores.layout import OF_REVISIONS, Layout, entity_layout, history_layout


class Stranded:
    """What the store has of these sources, less what has been redacted since."""

    def __init__(
        self,
        store: Store,
        log: Log,
        sources: Collection[str],
        collections: Mapping[str, Settings],
        position: Position,
    ) -> None:
        head = log.changelog(log.runs)
        self._store, self._name, self._sources = store, head.header.log, sources
        self._redactors = redactors(head.trailer.redactions)
        self._spool = Spool()
        self._collections, self._position = collections, position
        # By source, before any redaction.
        self.found = Counter[str]()
        self.changes = [change for name in collections for change in self._entities(name)]
        # Each in the order of its ids.
        self.revision_rows = [
            Write("insert", REVISIONS, row_id, doc, origin, OF_REVISIONS)
            for row_id, origin, doc in self._stored(store.scan(REVISIONS, self._name), OF_REVISIONS)
        ]
        # A row in another source's revision is the log's to give, which may have numbered it anew.
        points = {row.id.rpartition("/")[2] for row in self.revision_rows}
        histories = (row for name, kept in collections.items() if kept.history for row in self._history(name))
        own = (row for row in histories if row.id.rpartition(".")[0] in points)
        self.history_rows = sorted(own, key=lambda row: row.id)

    def _stored(
        self, found: Iterable[tuple[str, bytes]], layout: Layout
    ) -> Iterator[tuple[str, Origin, bytes]]:
        for entity_id, data in found:
            origin, doc = self._store.decode(data, layout)
            if origin.source in self._sources:
                yield entity_id, origin, doc

    def _redacted(self, collection: str, entity_id: str, doc: bytes) -> bytes | None:
        redactor = self._redactors.get(collection)
        return redactor.stored_doc(entity_id, doc) if redactor else doc

    def _marked(self, collection: str) -> Iterator[tuple[str, bytes]]:
        for entity_id, _, data in self._store.documents(collection, self._name):
            if self._store.marking(data) != "none":
                yield entity_id, data

    def _entities(self, collection: str) -> Iterator[Change]:
        layout = entity_layout(collection, self._position.collections, self._position.fields)
        for entity_id, origin, stored in self._stored(self._marked(collection), layout):
            self.found[origin.source] += 1
            if doc := self._redacted(collection, entity_id, stored):
                revision = RevisionHead(origin.source, origin.revision, origin.commit, "")
                place = Place(origin.source, "", origin.file or "")
                yield Change("insert", collection, entity_id, place, self._spool.keep(doc), "", revision, 0)

    def _history(self, collection: str) -> Iterator[Write]:
        found, layout = (
            self._store.scan(history_name(collection), self._name),
            history_layout(collection, self._collections),
        )
        for row_id, origin, stored in self._stored(
            found, history_layout(collection, self._position.collections)
        ):
            row = msgspec.json.decode(stored, type=dict[str, msgspec.Raw])
            if doc := self._redacted(collection, str(as_plain(decode(row["id"]))), bytes(row["doc"])):
                data = self._spool.keep(msgspec.json.encode(row | {"doc": msgspec.Raw(doc)}))
                yield Write("insert", history_name(collection), row_id, data, origin, layout)
