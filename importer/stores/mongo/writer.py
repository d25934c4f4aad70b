"""Writing to MongoDB under a lease."""

import re
import sys
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import groupby
from typing import Any, cast

import msgspec
import pymongo
from bson.raw_bson import RawBSONDocument
from pymongo import DeleteOne, InsertOne, ReplaceOne, UpdateOne, errors
from pymongo.client_session import ClientSession
from pymongo.database import Database

from ....shared.failpoints import failpoint
from ....shared.records.fit import LANGUAGE_FIELD
from ....shared.records.settings import Index
from ....shared.text import shortened
from ..base import (
    IMPORTS,
    INDEX_PREFIX,
    Audit,
    Batch,
    Position,
    ValueTakenError,
    Write,
    index_name,
    unwanted_indexes,
)
from . import documents
from .client import Connection, Document, first_error
from .fence import Fence, Permit, has_transactions
from .lease import Lease
from .sizing import TOO_LARGE_FOR_CACHE, Sizer
from .unique import Untangler, unique_indexes

# A position keeps these as text, since their keys can hold dots and dollars.
JSON_FIELDS = ("collections", "summary", "tallies", "fields", "changed", "erased")
# Release 1.0.0 moves a position and leaves its summary and tallies, so these note where they were made.
PLACE_FIELDS = ("run", "revision", "digest")

_INDEX_BUILD_SECONDS = 6 * 3600
_DUPLICATE_KEY = 11000
_NAMESPACE_EXISTS = 48
_NOT_VALID = 121
_BAD_GEOMETRY = 16755
# Too many indexes, one like it under another name, or documents that it can't cover.
_INDEX_IMPOSSIBLE = {67, 85, 86, 171, 16746, 17261, 17262, _BAD_GEOMETRY, _DUPLICATE_KEY}
_WIRE_VERSION_OF_8_0 = 25
# A plain insert is several times as fast as an upsert, but can't carry a standalone's deadline. An update by
# `_id` alone is over twice as fast as one that also matches the owner, but needs a look beforehand.
_WRITES_WORTH_A_SHORT_CUT = 200
_WRITES_WORTH_A_LANE = 1000


class MongoWriter:
    def __init__(
        self,
        connection: Connection,
        db: Database[Document],
        lease: Lease,
        sessions: Sequence[ClientSession],
        hello: Document,
    ) -> None:
        self._connection = connection
        self._db = db
        self._log = lease.log
        self._lease = lease
        self._untangler = Untangler(connection, db)
        self._fences = [
            Fence(connection, db, lease, session, lane, transactions=has_transactions(hello))
            for lane, session in enumerate(sessions)
        ]
        self._fence = self._fences[0]
        # Collections with an index that can refuse a write, which is mended one batch at a time.
        self._tied: set[str] = set()
        self._sizer = Sizer()
        self._process = _server_process(hello)
        self._mixed_bulk = hello.get("maxWireVersion", 0) >= _WIRE_VERSION_OF_8_0
        self._audits = 0

    def _doubt_a_restart(self) -> None:
        """A killed mongod can come back without its last writes, although it confirmed them as journaled."""
        process = _server_process(self._connection.retrying(lambda: self._db.command("hello")))
        if process != self._process:
            self._fence.note_doubt()
            self._process = process

    def save_position(self, position: Position, audit: Audit | None = None) -> None:
        fields = msgspec.to_builtins(position)
        del fields["doubts"]
        fields |= {name: msgspec.json.encode(fields[name]).decode() for name in JSON_FIELDS}
        fields["summarised"] = [fields[name] for name in PLACE_FIELDS]
        # One lease can see an import and its repair.
        key = {"_id": f"{self._log}/{self._lease.token:08}" + (f".{self._audits}" if self._audits else "")}

        def save(permit: Permit) -> None:
            if audit:
                row = msgspec.to_builtins(audit) | {"started": datetime.fromisoformat(audit.started)}
                self._db[IMPORTS].replace_one(key, row, upsert=True, session=permit.session, let=permit.let)
            self._fence.update({"$set": fields}, permit)

        if audit:
            self._create([IMPORTS])
            self._doubt_a_restart()
            self._audits += 1
        self._connection.retrying(lambda: self._fence.attempt(save))

    def _create(self, collections: Sequence[str]) -> None:
        """A transaction that spans shards can't create a collection."""
        existing = self._connection.retrying(self._db.list_collection_names)
        for name in collections:
            if name not in existing:
                try:
                    self._connection.retrying(
                        lambda name=name: self._db.create_collection(name, check_exists=False)
                    )
                except errors.OperationFailure as error:
                    if error.code != _NAMESPACE_EXISTS:
                        raise

    def write(self, collections: Sequence[str], batches: Iterable[Batch]) -> None:
        """The next batch is encoded while the last are in flight."""
        self._create(collections)
        in_flight = deque[Future[None]]()
        lane, shared = 0, None
        with ThreadPoolExecutor(len(self._fences)) as senders, _quick_thread_switches():
            try:
                for batch in batches:
                    before, shared = shared, self._unordered_collection(batch)
                    may_overlap = shared is not None and shared == before
                    while len(in_flight) > (len(self._fences) - 1 if may_overlap else 0):
                        in_flight[0].result()
                        in_flight.popleft()
                    lane = (lane + 1) % len(self._fences) if may_overlap else 0
                    in_flight.append(senders.submit(self._commit, self._fences[lane], batch))
                for sent in in_flight:
                    sent.result()
            except BaseException:
                if not all(sent.done() for sent in in_flight):
                    self._connection.stopping.set()
                raise

    def _unordered_collection(self, batch: Batch) -> str | None:
        """Set if the batch can land before or after its like. A removal can be making way for a write."""
        name = batch[0][0].collection
        is_free = len(batch) >= _WRITES_WORTH_A_LANE and name not in self._tied
        is_free = is_free and all(write.collection == name and write.mode != "remove" for write, _ in batch)
        return name if is_free else None

    def _commit(self, fence: Fence, batch: Batch) -> None:
        failpoint("mongo.before-batch")
        done = 0
        while done < len(batch):
            done += self._connection.retrying(partial(self._commit_piece, fence, batch, done))

    def _commit_piece(self, fence: Fence, batch: Batch, start: int) -> int:
        """Returns how many writes it took."""
        piece = self._sizer.piece(batch, start)
        try:
            self._apply(fence, piece)
        except errors.PyMongoError as error:
            self._sizer.failed(len(piece), error)
            code = first_error(error).get("code")
            place: int = first_error(error).get("idx", 0)
            if code == TOO_LARGE_FOR_CACHE and len(piece) > 1:
                return 0
            if code == _BAD_GEOMETRY and self._drop_geometry_indexes(piece[place][0]):
                return 0
            if code == _NOT_VALID:
                self._untangler.refused(piece[place][0])
            if code == _DUPLICATE_KEY:
                self._blame_unique_index(piece, first_error(error))
            raise
        self._sizer.succeeded()
        return len(piece)

    def _drop_geometry_indexes(self, refused: Write) -> bool:
        """The server can refuse a shape that the extractor passed. The data then outranks our index."""
        indexes = self._connection.retrying(self._db[refused.collection].index_information)
        ours = [
            name
            for name, index in indexes.items()
            if name.startswith(INDEX_PREFIX) and "2dsphereIndexVersion" in index
        ]
        for name in ours:
            self._lease.require()
            self._connection.retrying(partial(self._db[refused.collection].drop_index, name))
        return bool(ours)

    def _apply(self, fence: Fence, batch: Batch) -> None:
        if fence.transactions or len(batch) >= _WRITES_WORTH_A_SHORT_CUT:
            try:
                fence.attempt(partial(self._send, batch, insert=True))
                return
            except errors.PyMongoError as error:
                # An earlier attempt may have got part of the way. Upserts are safe to repeat.
                if first_error(error).get("code") != _DUPLICATE_KEY:
                    raise
        fence.attempt(partial(self._send, batch, insert=False))

    def _blame_unique_index(self, batch: Batch, detail: Document) -> None:
        place: int = detail["idx"]
        write = batch[place][0]
        named = re.search(r"(?s) index: (.*?) (?:collation|dup key): ", detail.get("errmsg", ""))
        if index := unique_indexes(self._connection, self._db[write.collection]).get(
            named[1] if named else ""
        ):
            holder = index.rival(batch[place], batch[:place])
            raise ValueTakenError(self._connection.label, write, index.name, holder) from None

    def untangled(self, writes: list[Write]) -> list[Write] | None:
        return self._untangler.untangled(writes)

    def _send(self, batch: Batch, permit: Permit, *, insert: bool) -> None:
        failpoint("mongo.before-send")
        self._send_commands(batch, permit, insert=insert)
        failpoint("mongo.after-send")

    def _send_commands(self, batch: Batch, permit: Permit, *, insert: bool) -> None:
        runs = [(name, list(run)) for name, run in groupby(batch, lambda item: item[0].collection)]
        # The server works out each variable anew for each write, so only those in use are sent.
        let = dict(permit.let or {})
        # Recorded order can alternate between collections, which would cost a round trip each time.
        if self._mixed_bulk and len(runs) > 20:
            mixed = [
                self._operation(write, data, let, insert, f"{self._db.name}.{write.collection}")
                for write, data in batch
            ]
            concern = None if self._fence.transactions else self._db.write_concern
            try:
                cast("Any", self._db.client).bulk_write(
                    mixed, write_concern=concern, session=permit.session, let=let or None
                )
            except errors.ClientBulkWriteException as error:
                raise error.error if isinstance(error.error, errors.PyMongoError) else error from None
            return
        sent = 0
        for name, run in runs:
            try:
                if insert and all(write.mode == "insert" for write, _ in run):
                    self._insert(name, run, permit.session)
                else:
                    by_id = insert and self._are_ours(name, run, permit.session)
                    operations = [
                        self._operation(write, data, let, insert, by_id=by_id) for write, data in run
                    ]
                    cast("Any", self._db[name]).bulk_write(
                        operations, session=permit.session, let=let or None
                    )
            except errors.BulkWriteError as error:
                # `idx` is the place in the batch, as a mixed bulk reports it.
                first_error(error).update(collection=name, idx=sent + first_error(error).get("index", 0))
                raise
            sent += len(run)

    def _insert(self, name: str, run: Batch, session: ClientSession) -> None:
        """The bare command, since the server stands idle while `bulk_write` looks at each document."""
        command: Document = {"insert": name, "documents": [RawBSONDocument(data) for _, data in run]}
        if not self._fence.transactions:
            command["writeConcern"] = self._db.write_concern.document
        reply = self._db.command(command, session=session)
        if "writeErrors" in reply:
            raise errors.BulkWriteError(reply)
        if failure := reply.get("writeConcernError"):
            raise errors.WriteConcernError(failure.get("errmsg"), failure.get("code"), failure)

    def _are_ours(self, name: str, run: Batch, session: ClientSession) -> bool:
        """Whether no id has a document of another owner. In a transaction, that lasts until the commit."""
        if len(run) < _WRITES_WORTH_A_SHORT_CUT or not run[0][0].layout.of_entities:
            return False
        keys = [documents.key_of(write, data) for write, data in run if write.mode != "insert"]
        foreign = {"_id": {"$in": keys}, "_origin.log": {"$ne": self._log}, "_origin": {"$ne": None}}
        return self._db[name].find_one(foreign, {"_id": 1}, session=session) is None

    def _operation(
        self,
        write: Write,
        data: bytes,
        let: Document,
        insert: bool,
        namespace: str | None = None,
        *,
        by_id: bool = False,
    ) -> Any:
        """It adds the variables that it needs to `let`."""
        if insert and write.mode == "insert":
            return InsertOne(RawBSONDocument(data), namespace=namespace)
        ours: Document = {"_id": documents.key_of(write, data)}
        if write.mode != "adopt" and not by_id:
            marked = {"_origin.log": self._log}
            ours |= {"$or": [marked, {"_origin": None}]} if write.takes_unmarked else marked
        if write.mode == "remove":
            return DeleteOne(ours, namespace=namespace)
        if update := documents.update(write, data, let):
            return UpdateOne(ours, update, upsert=True, namespace=namespace)
        return ReplaceOne[RawBSONDocument](ours, RawBSONDocument(data), upsert=True, namespace=namespace)

    def drop_indexes(self, collection: str, keep: list[Index]) -> None:
        indexes = self._connection.retrying(self._db[collection].index_information)
        unwanted = unwanted_indexes(collection, indexes, keep)
        self._sizer.learn(
            collection, (dict(index) for name, index in indexes.items() if name not in unwanted)
        )
        if any(index.get("unique") or "2dsphereIndexVersion" in index for index in indexes.values()):
            self._tied.add(collection)
        for name in unwanted:
            self._lease.require()
            with suppress(errors.OperationFailure):  # The application may have come to depend on it.
                self._connection.retrying(lambda name=name: self._db[collection].drop_index(name))

    def create_index(self, collection: str, index: Index) -> str | None:
        if index.paths == ("_id",) and not index.type:  # The server's own is unique, and reads both ways.
            return None
        name = index_name(collection, index)
        keys = [
            (path, index.type or (1 if path == field else -1))
            for path, field in zip(index.paths, index.fields, strict=True)
        ]
        existing = self._connection.retrying(self._db[collection].index_information)
        if name in existing or any(
            found["key"] == keys
            and "partialFilterExpression" not in found
            and (found.get("unique") if index.unique else "sparse" not in found)
            for found in existing.values()
        ):
            return None
        # Sparse, or only one document could lack the field, the application's included.
        options: Document = {"unique": True, "sparse": True} if index.unique else {}
        options |= {"language_override": LANGUAGE_FIELD} if index.type == "text" else {}

        def build() -> None:
            with pymongo.timeout(_INDEX_BUILD_SECONDS):
                self._db[collection].create_index(keys, name=name, **options)

        self._lease.require()
        try:
            self._connection.retrying(build)
        except errors.OperationFailure as error:
            if error.code not in _INDEX_IMPOSSIBLE:
                raise
            reason = str(first_error(error).get("errmsg")).rpartition(":: ")[2]
            # It quotes the whole document before the cause.
            return shortened(reason.rpartition("}  ")[2], 300)
        return None


def _server_process(hello: Document) -> object:
    """Nothing for a router, since each request may go to another."""
    return None if hello.get("msg") == "isdbgrid" else hello.get("topologyVersion", {}).get("processId")


@contextmanager
def _quick_thread_switches() -> Generator[None]:
    """Otherwise the sender waits 5 ms for the encoding thread after each of its system calls."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
