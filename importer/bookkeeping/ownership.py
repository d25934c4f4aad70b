"""Which documents in a collection are the log's. This is the only place that decides it.

- A document whose `_origin` names the log and the document's own id is the log's.
- A document whose `_origin` names another log is that log's. One whose `_origin` names another id is a copy
  that the application made.
- Any other document is unverified: it has no `_origin` at all (it is unmarked), or one that names the log and
  no id. It is the log's if the journal of imported ids has its id, and otherwise the application's. Where the
  `_origin` names the log and the log has an entity with that id, the journal isn't asked.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...shared.records.fields import is_mapping
from ...shared.records.native_types import stored_id_type
from ...shared.records.settings import IdType
from ..stores.base import Store
from .imported_ids import IdFinder, ImportedIds
from .position import Position


class UnverifiedDocument(NamedTuple):
    """A document whose `_origin` doesn't prove that it is the log's."""

    id: str
    id_type: IdType
    # The source that its `_origin` names, or None if it has no `_origin`.
    source: str | None


def unverified_documents(store: Store, collection: str, log: str) -> list[UnverifiedDocument]:
    """Return the collection's documents that have no `_origin`, or one of this log's without an id."""
    documents: list[UnverifiedDocument] = []
    for stored in store.scan(collection, log, unverified_only=True):
        origin = store.decode(stored.data).get("_origin")
        source = None if origin is None else str(origin.get("source"))
        documents.append(UnverifiedDocument(stored.id, stored.id_type, source))
    return documents


class Ownership:
    """Tells the log's documents from all others, in a database that stands at `position`.

    `finder` stands in for the journal of imported ids, if the database has none yet.
    """

    def __init__(self, store: Store, position: Position, finder: IdFinder | None = None) -> None:
        self.imported_ids = ImportedIds(store, position, finder)
        self._store = store
        self._position = position

    def owners(self, collection: str, ids: Sequence[str], id_type: IdType) -> dict[str, str | None]:
        """Look up the documents under ids that an import is about to write.

        The result has each id that is taken. Its value is the owning source, or None if it isn't the log's.
        """
        owners: dict[str, str | None] = {}
        unmarked: list[UnverifiedDocument] = []
        log = self._position.log
        for key, origin in self._store.get_origins(collection, ids, id_type).items():
            if is_mapping(origin) and origin.get("log") == log and origin.get("id", key) == key:
                owners[key] = str(origin.get("source"))
                continue
            owners[key] = None
            if origin is None:
                unmarked.append(UnverifiedDocument(key, stored_id_type(key, id_type), None))
        for document, source in self.imported_among(collection, unmarked):
            owners[document.id] = source
        return owners

    def imported_among(
        self, collection: str, documents: Sequence[UnverifiedDocument]
    ) -> list[tuple[UnverifiedDocument, str]]:
        """Return those of the unverified documents that an import has written, each with its source."""
        candidates = list(documents)
        settings = self._position.data.collections.get(collection)
        if settings and self._store.has_native_ids:
            # The integer 7 and the text "7" are two documents, and an import wrote at most one of them.
            candidates = [doc for doc in documents if doc.id_type == stored_id_type(doc.id, settings.id_type)]
        sources = self.imported_ids.sources_of(collection, [document.id for document in candidates])
        return [(document, sources[document.id]) for document in candidates if document.id in sources]

    def count(self, collection: str, at_least: int, at_most: int | None = None) -> Counter[str]:
        """Count the log's documents in the collection, by source.

        The store's quick count goes by `_origin.log` alone. Only if its total lies outside the expected
        bounds are the unverified documents looked up, which can take a scan.
        """
        counts = self._store.count(collection, self._position.log)
        total = counts.total()
        is_as_expected = at_least <= total and (at_most is None or total <= at_most)
        # `position.data.collections` has the settings of the collections that have been imported.
        if is_as_expected or collection not in self._position.data.collections:
            return counts
        unverified = unverified_documents(self._store, collection, self._position.log)
        counts.subtract(document.source for document in unverified if document.source is not None)
        counts.update(source for _, source in self.imported_among(collection, unverified))
        return counts
