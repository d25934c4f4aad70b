"""The MongoDB store: its documents, and reading them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, cast

import msgspec
from pymongo.errors import PyMongoError

from ....shared.records.bson_documents import bson_id, id_text
from ....shared.records.settings import IdType
from ....shared.records.storable import decode
from ....shared.text import timestamp
from ..base import (
    IMPORTS,
    POSITIONS,
    REVISIONS,
    Audit,
    Clash,
    Owner,
    Position,
    RevisionRow,
    Stored,
    Write,
    reading_positions,
)
from ..tally import Mark, mark_of
from .client import Connection, Document
from .collation import first_clash
from .documents import ID_RANGES, encode, holds, keyed, marking, of_log, owner, read_back
from .fence import has_transactions
from .lease import LANES, Lease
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


class MongoStore:
    ignores_case = False
    has_native_ids = True
    encode = staticmethod(encode)
    decode = staticmethod(read_back)
    marking = staticmethod(marking)
    holds = staticmethod(holds)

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
        with ExitStack() as stack:
            sessions = [stack.enter_context(self._connection.client.start_session()) for _ in range(LANES)]
            stack.enter_context(lease.held([session.session_id for session in sessions]))
            yield MongoWriter(self._connection, self._db, lease, sessions, self._hello)

    def scan(
        self, collection: str, log: str, after: str = "", until: str | None = None
    ) -> Iterator[tuple[str, bytes]]:
        bounds = {"$gt": after} if until is None else {"$gt": after, "$lte": until}
        return self._pages(collection, bounds, {"_origin.log": log})

    def documents(self, collection: str, log: str) -> Iterator[Stored]:
        for id_type, bounds in ID_RANGES.items():
            for key, data in self._pages(collection, bounds, {"$or": [of_log(log), {"_origin": None}]}):
                yield Stored(key if id_type == "string" else id_text(key), id_type, data)

    def unmarked_ids(self, collection: str, id_type: IdType) -> Iterator[str]:
        found = self._pages(collection, ID_RANGES[id_type], {"_origin": None}, {"_id": 1})
        return (id_text(key) for key, _ in found)

    def _pages(
        self, collection: str, bounds: Document, query: Document, fields: Document | None = None
    ) -> Iterator[tuple[Any, bytes]]:
        """Each `_id` with its raw BSON. In pages, so each can be retried."""
        while page := keyed(self._retrying(partial(self._page, collection, {"_id": bounds} | query, fields))):
            yield from page
            if (last := page[-1][0]) == bounds.get("$lte"):
                return
            bounds = {name: bound for name, bound in bounds.items() if name != "$gte"} | {"$gt": last}

    def _page(self, collection: str, query: Document, fields: Document | None) -> bytes:
        with self._db[collection].find_raw_batches(
            query, fields, sort=[("_id", 1)], limit=-_DOCUMENTS_PER_PAGE
        ) as cursor:
            return next(cast("Iterator[bytes]", cursor), b"")

    def owners(self, collection: str, ids: Sequence[str], id_type: IdType = "string") -> dict[str, Owner]:
        documents = self._db[collection]
        found: dict[str, Owner] = {}
        anything = {"_id": {"$type": "string"}} if id_type == "string" else {}
        if self._retrying(lambda: documents.find_one(anything, {"_id": 1})):
            for start in range(0, len(ids), _IDS_PER_QUERY):
                keys = [bson_id(name, id_type) for name in ids[start : start + _IDS_PER_QUERY]]
                listed = self._retrying(
                    lambda keys=keys: list(documents.find({"_id": {"$in": keys}}, ["_origin"]))
                )
                found |= {id_text(document["_id"]): owner(document) for document in listed}
        return found

    def census(self, collection: str, log: str) -> dict[str, int]:
        pipeline = [
            {"$match": of_log(log)},
            {"$group": {"_id": "$_origin.source", "n": {"$sum": 1}}},
        ]
        rows = self._retrying(lambda: list(self._db[collection].aggregate(pipeline)))
        return {row["_id"]: row["n"] for row in rows}

    def count(self, collection: str, log: str) -> int:
        return self._retrying(lambda: self._db[collection].count_documents(of_log(log)))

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
            new = [
                write.id
                for write in writes
                if write.collection == name
                and write.mode == "insert"
                and write.layout.shape.id_type == "string"
            ]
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
