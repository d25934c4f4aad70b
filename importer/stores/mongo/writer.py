"""Writing to MongoDB under a lease: in fenced transactions where the server has them."""

import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import groupby
from typing import Any, cast

import msgspec
import pymongo
from bson.raw_bson import RawBSONDocument
from pymongo import DeleteOne, InsertOne, ReplaceOne, UpdateOne, WriteConcern, errors
from pymongo.client_session import ClientSession
from pymongo.database import Database
from pymongo.read_concern import ReadConcern

from ..base import IMPORTS, POSITIONS, Audit, Batch, Position, Write, index_name, unwanted_indexes
from .client import Connection, Document, first_error
from .lease import Lease

_INDEX_BUILD_SECONDS = 6 * 3600
_DUPLICATE_KEY = 11000
_NAMESPACE_EXISTS = 48
# Too many indexes, one like it under another name, or documents that it can't cover.
_INDEX_IMPOSSIBLE = {67, 85, 86, 171, 16746}
_WIRE_VERSION_OF_8_0 = 25


class MongoWriter:
    def __init__(
        self,
        connection: Connection,
        db: Database[Document],
        log: str,
        lease: Lease,
        session: ClientSession,
        hello: Document,
    ) -> None:
        self._connection = connection
        self._db = db
        self._log = log
        self._lease = lease
        self._session = session
        self._transactions = "setName" in hello or hello.get("msg") == "isdbgrid"
        self._process = _server_process(hello)
        self._mixed_bulk = hello.get("maxWireVersion", 0) >= _WIRE_VERSION_OF_8_0

    def _fenced_update(self, update: Document, session: ClientSession | None) -> None:
        fence = {"_id": self._log, "token": self._lease.token}
        if not self._db[POSITIONS].update_one(fence, update, session=session).matched_count:
            raise self._lease.lost()

    def _require_lease(self) -> None:
        if not self._connection.retrying(self._lease.renew):
            raise self._lease.lost()

    def _guarded(self, action: Callable[[ClientSession | None], object]) -> None:
        """Run writes that must not land after another importer has taken over."""
        if self._transactions:
            self._connection.retrying(lambda: self._transact(action))
        else:
            self._connection.retrying(lambda: self._between_checks(action))

    def _transact(self, action: Callable[[ClientSession | None], object]) -> None:
        # The driver's own retry loop can't be stopped by a signal, so ours is used.
        with self._session.start_transaction(
            ReadConcern("local"), WriteConcern("majority"), self._db.read_preference
        ):
            self._fenced_update({"$inc": {"batches": 1}}, self._session)
            action(self._session)

    def _between_checks(self, action: Callable[[ClientSession | None], object]) -> None:
        self._require_lease()
        try:
            action(None)
        finally:
            if not self._connection.retrying(self._lease.renew):
                self._note_doubt()  # The writes may have landed late.
                raise self._lease.lost()

    def _note_doubt(self) -> None:
        """Make the next import reconcile."""
        doubt = {"$inc": {"doubts": 1}}
        self._connection.retrying(lambda: self._db[POSITIONS].update_one({"_id": self._log}, doubt))

    def _doubt_a_restart(self) -> None:
        """A killed mongod can come back without its last writes, although it confirmed them as journaled."""
        process = _server_process(self._connection.retrying(lambda: self._db.command("hello")))
        if process != self._process:
            self._note_doubt()
            self._process = process

    def save_position(self, position: Position, audit: Audit | None = None) -> None:
        fields = msgspec.to_builtins(position)
        del fields["doubts"]
        # As text, since field names in settings can hold dots and dollars.
        fields["collections"] = msgspec.json.encode(position.collections).decode()

        def save(session: ClientSession | None) -> None:
            if audit:
                row = msgspec.to_builtins(audit) | {"started": datetime.fromisoformat(audit.started)}
                key = {"_id": f"{self._log}/{self._lease.token:08}"}
                self._db[IMPORTS].replace_one(key, row, upsert=True, session=session)
            self._fenced_update({"$set": fields}, session)

        if audit:
            self._create([IMPORTS])
            self._doubt_a_restart()
        self._guarded(save)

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
        """The next batch is encoded while the last is in flight."""
        self._create(collections)
        in_flight: Future[None] | None = None
        with ThreadPoolExecutor(1) as sender, _quick_thread_switches():
            try:
                for batch in batches:
                    if in_flight:
                        in_flight.result()
                    in_flight = sender.submit(self._commit, batch)
                if in_flight:
                    in_flight.result()
            except BaseException:
                self._connection.stopping.set()
                raise

    def _commit(self, batch: Batch) -> None:
        try:
            self._guarded(lambda session: self._send(batch, session, insert=True))
        except errors.PyMongoError as error:
            if first_error(error).get("code") != _DUPLICATE_KEY:
                raise
            # An earlier attempt got part of the way. Upserts are slower, but safe to repeat.
            self._guarded(lambda session: self._send(batch, session, insert=False))

    def _send(self, batch: Batch, session: ClientSession | None, *, insert: bool) -> None:
        runs = [(name, list(run)) for name, run in groupby(batch, lambda item: item[0].collection)]
        # Recorded order can alternate between collections, which would cost a round trip each time.
        if self._mixed_bulk and len(runs) > 20:
            mixed = [
                self._operation(write, data, insert, f"{self._db.name}.{write.collection}")
                for write, data in batch
            ]
            concern = None if session else self._db.write_concern
            cast(Any, self._db.client).bulk_write(mixed, session=session, write_concern=concern)
            return
        for name, run in runs:
            try:
                if insert and all(write.mode == "insert" for write, _ in run):
                    self._insert(name, run, session)
                else:
                    operations = [self._operation(write, data, insert, None) for write, data in run]
                    cast(Any, self._db[name]).bulk_write(operations, session=session)
            except errors.BulkWriteError as error:
                first_error(error)["collection"] = name
                raise

    def _insert(self, name: str, run: Batch, session: ClientSession | None) -> None:
        """The bare command, since the server stands idle while `bulk_write` looks at each document."""
        command: Document = {"insert": name, "documents": [RawBSONDocument(data) for _, data in run]}
        if session is None:
            command["writeConcern"] = self._db.write_concern.document
        reply = self._db.command(command, session=session)
        if "writeErrors" in reply:
            raise errors.BulkWriteError(reply)
        if failure := reply.get("writeConcernError"):
            raise errors.WriteConcernError(failure.get("errmsg"), failure.get("code"), failure)

    def _operation(self, write: Write, data: bytes, insert: bool, namespace: str | None) -> Any:
        if insert and write.mode == "insert":
            return InsertOne(RawBSONDocument(data), namespace=namespace)
        ours = {"_id": write.id} if write.mode == "adopt" else {"_id": write.id, "_origin.log": self._log}
        if write.mode == "remove":
            return DeleteOne(ours, namespace=namespace)
        # A replacement can't have a top-level `$` key, but a pipeline's literal can.
        if b'"$' in bytes(write.doc):
            pipeline = [{"$replaceWith": {"$literal": RawBSONDocument(data)}}]
            return UpdateOne(ours, pipeline, upsert=True, namespace=namespace)
        return ReplaceOne[RawBSONDocument](ours, RawBSONDocument(data), upsert=True, namespace=namespace)

    def drop_indexes(self, collection: str, keep: list[list[str]]) -> None:
        names = self._connection.retrying(self._db[collection].index_information)
        for name in unwanted_indexes(collection, names, keep):
            self._require_lease()
            with suppress(errors.OperationFailure):  # The application may have come to depend on it.
                self._connection.retrying(lambda name=name: self._db[collection].drop_index(name))

    def create_index(self, collection: str, fields: list[str]) -> str | None:
        keys = [(field, 1) for field in fields]
        existing = self._connection.retrying(self._db[collection].index_information).values()
        if any(
            index["key"] == keys and not {"partialFilterExpression", "sparse"} & set(index)
            for index in existing
        ):
            return None

        def build() -> None:
            with pymongo.timeout(_INDEX_BUILD_SECONDS):
                self._db[collection].create_index(keys, name=index_name(collection, fields))

        self._require_lease()
        try:
            self._connection.retrying(build)
        except errors.OperationFailure as error:
            if error.code not in _INDEX_IMPOSSIBLE:
                raise
            return str(first_error(error).get("errmsg")).rpartition(":: ")[2]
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
