"""The MongoDB store: its documents, and reading them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import cast

import bson
import msgspec
from bson import Decimal128
from pymongo.errors import PyMongoError

from ....shared.records.fields import identified, is_mapping
from ....shared.records.natives import with_natives
from ....shared.records.storable import decode
from ..base import POSITIONS, REVISIONS, Origin, Owner, Position, Write, reading_positions
from .client import Connection, Document
from .lease import Lease
from .writer import MongoWriter

_IDS_PER_QUERY = 5000
_DOCUMENTS_PER_PAGE = 5000


@contextmanager
def open_mongo(url: str) -> Generator["MongoStore"]:
    connection = Connection(url)
    try:
        with closing(connection.client):
            yield MongoStore(connection)
    except PyMongoError as error:
        raise connection.failure(error) from None


@lru_cache(1024)
def _origin_fields(origin: Origin) -> Document:
    return msgspec.structs.asdict(origin)


class MongoStore:
    ignores_case = False

    def __init__(self, connection: Connection) -> None:
        self.label = connection.label
        self._connection = connection
        self._retrying = connection.retrying
        self._db = connection.database()
        # Not retried: a database that is down from the start is reported within seconds.
        self._hello = self._db.command("hello")

    def positions(self) -> dict[str, Position]:
        documents = self._retrying(lambda: list(self._db[POSITIONS].find()))
        with reading_positions(self.label):
            return {document["_id"]: _position(document) for document in documents}

    @contextmanager
    def lease(self, log: str, seconds: float) -> Generator[MongoWriter]:
        lease = Lease(self._connection, self._db, log, seconds)
        with self._connection.client.start_session() as session, lease.held(session.session_id):
            yield MongoWriter(self._connection, self._db, log, lease, session, self._hello)

    def encode(self, write: Write) -> bytes:
        assert write.origin
        record = decode(write.doc)
        if write.natives:
            record = with_natives(record, write.natives, Decimal128)
        document = identified(write.id, record)
        document["_origin"] = _origin_fields(write.origin)
        return bson.encode(document)

    def scan(
        self, collection: str, log: str, after: str = "", until: str | None = None
    ) -> Iterator[tuple[str, bytes]]:
        """Raw BSON, since decoding turns `{$ref, $id}` into a DBRef. In pages, so each can be retried."""
        while True:
            bounds = {"$gt": after} if until is None else {"$gt": after, "$lte": until}
            page = self._retrying(partial(self._page, collection, {"_id": bounds, "_origin.log": log}))
            if not page:
                return
            start = 0
            while start < len(page):
                document = page[start : start + int.from_bytes(page[start : start + 4], "little")]
                # The server puts `_id` first: a type byte, the name, the text's length, then the text.
                after = document[13 : 12 + int.from_bytes(document[9:13], "little")].decode()
                yield after, document
                start += len(document)

    def _page(self, collection: str, query: Document) -> bytes:
        with self._db[collection].find_raw_batches(
            query, sort=[("_id", 1)], limit=-_DOCUMENTS_PER_PAGE
        ) as cursor:
            return next(cast(Iterator[bytes], cursor), b"")

    def owners(self, collection: str, ids: Sequence[str]) -> dict[str, Owner]:
        documents = self._db[collection]
        found: dict[str, Owner] = {}
        if self._retrying(lambda: documents.find_one({"_id": {"$type": "string"}}, {"_id": 1})):
            for start in range(0, len(ids), _IDS_PER_QUERY):
                query = {"_id": {"$in": ids[start : start + _IDS_PER_QUERY]}}
                fields = {"_origin.log": 1, "_origin.source": 1}
                for document in self._retrying(
                    lambda query=query, fields=fields: list(documents.find(query, fields))
                ):
                    origin: Document = document["_origin"] if is_mapping(document.get("_origin")) else {}
                    found[document["_id"]] = Owner(origin.get("log"), origin.get("source"))
        return found

    def _grouped(self, collection: str, query: Document, key: str, value: Document) -> list[tuple[str, int]]:
        pipeline = [{"$match": query}, {"$group": {"_id": key, "value": value}}]
        return [
            (row["_id"], row["value"])
            for row in self._retrying(lambda: list(self._db[collection].aggregate(pipeline)))
        ]

    def census(self, collection: str, log: str) -> dict[str, int]:
        return dict(self._grouped(collection, {"_origin.log": log}, "$_origin.source", {"$sum": 1}))

    def revision_points(self, source: str, revision: str | None) -> list[tuple[str, int]]:
        named: Document = {} if revision is None else {"$or": [{"revision": revision}, {"commit": revision}]}
        return self._grouped(REVISIONS, {"source": source, **named}, "$_origin.log", {"$min": "$point"})


def _position(document: Document) -> Position:
    fields = document | {"log": document["_id"], "collections": decode(document.get("collections", "{}"))}
    return msgspec.convert(fields, Position)
