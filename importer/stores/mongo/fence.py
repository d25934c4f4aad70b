"""Keeping writes from landing once their sender has given up on them, or has lost its lease."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from pymongo import WriteConcern, errors
from pymongo.client_session import ClientSession
from pymongo.database import Database
from pymongo.read_concern import ReadConcern

from ..base import POSITIONS, UNCERTAIN_WRITES, Document
from .client import Connection, first_error
from .lease import Lease

_ROOT_OF_A_NEGATIVE = 28714
_EXCEEDED_TIME_LIMIT = 262


class WriteOptions(NamedTuple):
    """The session and the `let` variables that a write command must carry for the fence to cover it."""

    session: ClientSession
    let: Document | None = None


Action = Callable[[WriteOptions], object]


def has_transactions(hello: Document) -> bool:
    """Whether the server that gave this reply to `hello` is a replica set or a sharded cluster."""
    return "setName" in hello or hello.get("msg") == "isdbgrid"


class Fence:
    """Runs one lane's writes so that they can't land late.

    Where the server has transactions, the writes share one with a check of the lease's token. On a standalone
    server, each command carries a deadline instead. A plain insert can't, so the lease is checked afterwards.
    """

    def __init__(
        self,
        connection: Connection,
        db: Database[Document],
        lease: Lease,
        session: ClientSession,
        lane: int,
        *,
        transactions: bool,
    ) -> None:
        self.transactions = transactions
        self._connection = connection
        self._db = db
        self._lease = lease
        self._session = session
        self._lane = lane

    def attempt(self, action: Action) -> None:
        """Run the action's writes once, behind the fence. Retrying is left to the caller."""
        if self.transactions:
            self._in_transaction(action)
        else:
            self._before_deadline(action)

    def update_fence_document(self, update: Document, options: WriteOptions) -> None:
        """Update the lane's fence document, or raise OperationError if it has another holder's token."""
        collection, key = self._lease.fence_of(self._lane)
        if_held = key | {"token": self._lease.token}
        result = self._db[collection].update_one(if_held, update, session=options.session, let=options.let)
        if not result.matched_count:
            raise self._lease.lost_error()

    def note_uncertain_write(self) -> None:
        """Count a write of unknown outcome in the position, so that this import or the next reconciles."""
        update = {"$inc": {UNCERTAIN_WRITES: 1}}
        self._connection.retrying(lambda: self._db[POSITIONS].update_one({"_id": self._lease.log}, update))

    def _in_transaction(self, action: Action) -> None:
        # The driver's own retry loop can't be stopped by a signal, so the caller's is used.
        with self._session.start_transaction(
            ReadConcern("local"), WriteConcern("majority"), self._db.read_preference
        ):
            try:
                options = WriteOptions(self._session)
                # Unlike a read of the token, this write conflicts with a takeover of the lease.
                self.update_fence_document({"$inc": {"batches": 1}}, options)
                action(options)
            except errors.NetworkTimeout:
                self._stop_at_server()  # Otherwise the abort would wait behind the unanswered command.
                raise

    def _before_deadline(self, action: Action) -> None:
        """Run the action on a standalone, with a deadline that the server checks for each write.

        The deadline lies within the lease, so it has passed before any other importer writes.
        """
        lease = self._lease
        window = min(lease.seconds, self._connection.timeout_seconds or lease.seconds)
        deadline = lease.require() + timedelta(seconds=window)
        void_at = time.monotonic() + window
        # The server evaluates this unused variable for each write. After the deadline it is the square root
        # of a negative number, which fails the write.
        let = {"timely": {"$sqrt": {"$subtract": [deadline, "$$NOW"]}}}
        try:
            action(WriteOptions(self._session, let))
        except errors.PyMongoError as error:
            if first_error(error).get("code") == _ROOT_OF_A_NEGATIVE:
                cause = f"a write took over {window:g} s to arrive"
                details = {"code": _EXCEEDED_TIME_LIMIT, "errmsg": cause}
                raise errors.ExecutionTimeout(cause, _EXCEEDED_TIME_LIMIT, details) from None
            if isinstance(error, errors.ConnectionFailure):
                self._wait_out_unanswered(void_at)
            raise
        if not self._connection.retrying(lease.renew):
            self.note_uncertain_write()  # A plain insert carries no deadline, so it may have been late.
            raise lease.lost_error()

    def _wait_out_unanswered(self, void_at: float) -> None:
        """Wait until the deadline of an unanswered write has passed, so that no later write can overtake it.

        `void_at` is the deadline by `time.monotonic`. The write may have landed, and is counted as uncertain.
        If the import stops first, the lease is left to run out, which keeps the next importer waiting too.
        """
        self._lease.unanswered.add(self._lane)
        if not self._connection.stopping.wait(max(0, void_at - time.monotonic())):
            self._stop_at_server()
            self.note_uncertain_write()
            self._lease.unanswered.discard(self._lane)

    def _stop_at_server(self) -> None:
        """Ask the server to end whatever it is still doing for this lane's session."""
        with suppress(errors.PyMongoError):
            self._db.client.admin.command("killSessions", [self._session.session_id])
