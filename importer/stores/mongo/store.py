"""The MongoDB store: its documents, and reading them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import Any, cast

import bson
import msgspec
from bson import DBRef, Decimal128
from pymongo.errors import PyMongoError

from ....shared.records.fields import identified, is_mapping
from ....shared.records.natives import with_natives
from ....shared.records.storable import decode
from ....shared.text import timestamp
from ..base import (
    IMPORTS,
    POSITIONS,
    REVISIONS,
    Audit,
    Clash,
    Origin,
    Owner,
    Position,
    RevisionRow,
    Write,
    reading_positions,
)
from ..tally import Mark, mark_of
from .client import Connection, Document
from .collation import first_clash
from .fence import has_transactions
from .lease import Lease
from .writer import JSON_FIELDS, PLACE_FIELDS, MongoWriter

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


def _as_json(value: object) -> object:
    return (
        dict(value.as_doc())
        if isinstance(value, DBRef)
        else int(value)
        if isinstance(value, int)
        else str(value)
    )


class MongoStore:
    ignores_case = False

    def __init__(self, connection: Connection) -> None:
        self.label = connection.label
        self._connection = connection
        self._retrying = connection.retrying
        self._db = connection.database()
        # Not retried: a database that is down from the start is reported within seconds.
        self._hello = self._db.command("hello")
        self.takes_late_inserts = not has_transactions(self._hello)

    def positions(self) -> dict[str, Position]:
        documents = self._retrying(lambda: list(self._db[POSITIONS].find()))
        with reading_positions(self.label):
            return {document["_id"]: _position(document) for document in documents}

    @contextmanager
    def lease(self, log: str, seconds: float) -> Generator[MongoWriter]:
        lease = Lease(self._connection, self._db, log, seconds)
        with self._connection.client.start_session() as session, lease.held(session.session_id):
            yield MongoWriter(self._connection, self._db, lease, session, self._hello, self.encode)

    def encode(self, write: Write) -> bytes:
        assert write.origin
        record = decode(bytes(write.doc))
        if write.natives:
            record = with_natives(record, write.natives, Decimal128)
        document = identified(write.id, record)
        document["_origin"] = _origin_fields(write.origin)
        return bson.encode(document)

    def decode(self, data: bytes) -> tuple[Origin, bytes]:
        document: Document = cast(Any, bson).decode(data)
        del document["_id"]
        origin = msgspec.convert(document.pop("_origin"), Origin)
        return origin, msgspec.json.encode(document, enc_hook=_as_json)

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

    def census(self, collection: str, log: str) -> dict[str, int]:
        pipeline = [
            {"$match": {"_origin.log": log}},
            {"$group": {"_id": "$_origin.source", "n": {"$sum": 1}}},
        ]
        rows = self._retrying(lambda: list(self._db[collection].aggregate(pipeline)))
        return {row["_id"]: row["n"] for row in rows}

    def count(self, collection: str, log: str) -> int:
        ours = {"_id": {"$gt": ""}, "_origin.log": log}
        return self._retrying(lambda: self._db[collection].count_documents(ours))

    def mark(self, collection: str) -> Mark:
        documents = self._db[collection]
        total = self._retrying(documents.estimated_document_count)
        newest = self._retrying(lambda: documents.find_one({}, {"_id": 1}, sort=[("$natural", -1)]))
        return mark_of(total, newest)

    def unfit(self, collections: Sequence[str]) -> dict[str, str]:
        named = {"name": {"$in": list(collections)}}
        listed = self._retrying(lambda: list(self._db.list_collections(filter=named)))
        return {found["name"]: flaw for found in listed if (flaw := _flaw(found["type"], found["options"]))}

    def clashes(self, writes: Sequence[Write]) -> Iterator[Clash]:
        collated = {"options.collation": {"$exists": True}}
        for found in self._retrying(lambda: list(self._db.list_collections(filter=collated))):
            name = found["name"]
            new = [write.id for write in writes if write.collection == name and write.mode == "insert"]
            ids = dict.fromkeys([*self.owners(name, new), *new]) if new else ()
            if same := self._retrying(partial(first_clash, self._db[name], ids)):
                yield Clash(name, found["options"]["collation"]["locale"], same)

    def revision_rows(self, log: str, source: str, revision: str | None) -> list[RevisionRow]:
        query: Document = {"source": source, "_origin.log": log}
        query |= {"$or": [{"revision": revision}, {"commit": revision}]} if revision else {}
        rows = self._retrying(
            lambda: list(self._db[REVISIONS].find(query, sort=[("_id", 1)], limit=int(not revision)))
        )
        return [RevisionRow(row["point"], row["commit"], row["aside"]) for row in rows]

    def scrub(self) -> None:
        """The server's files and its oplog are out of a client's reach."""

    def audits(self, log: str) -> list[Audit]:
        rows = self._retrying(lambda: list(self._db[IMPORTS].find({"log": log}, sort=[("_id", -1)])))
        return [msgspec.convert(row | {"started": timestamp(row["started"])}, Audit) for row in rows]


def _flaw(kind: str, options: Document) -> str | None:
    if kind != "collection":
        return (
            "is a view, which can't be written"
            if kind == "view"
            else "is a time-series collection, which has no key"
        )
    if options.get("capped"):
        return "is capped, so it would drop documents"
    return None


def _position(document: Document) -> Position:
    decoded = {name: decode(document[name]) for name in JSON_FIELDS if name in document}
    if document.get("summarised") != [document.get(name) for name in PLACE_FIELDS]:
        decoded |= {"summary": None, "tallies": {}}
    return msgspec.convert(document | decoded | {"log": document["_id"]}, Position)
