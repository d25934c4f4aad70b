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

from ..base import POSITIONS
from .client import Connection, Document, first_error
from .lease import Lease

_ROOT_OF_A_NEGATIVE = 28714
_EXCEEDED_TIME_LIMIT = 262


class Permit(NamedTuple):
    """What each write command has to carry."""

    session: ClientSession
    let: Document | None = None


Action = Callable[[Permit], object]


def has_transactions(hello: Document) -> bool:
    return "setName" in hello or hello.get("msg") == "isdbgrid"


class Fence:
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
        if self.transactions:
            self._in_transaction(action)
        else:
            self._before_deadline(action)

    def update(self, update: Document, permit: Permit) -> None:
        """Change the document that has the lane's token. The first lane's is the position."""
        collection, key = self._lease.fence_of(self._lane)
        mine = key | {"token": self._lease.token}
        if (
            not self._db[collection]
            .update_one(mine, update, session=permit.session, let=permit.let)
            .matched_count
        ):
            raise self._lease.lost()

    def note_doubt(self) -> None:
        """Make this import, or the next, reconcile."""
        doubt = {"$inc": {"doubts": 1}}
        self._connection.retrying(lambda: self._db[POSITIONS].update_one({"_id": self._lease.log}, doubt))

    def _in_transaction(self, action: Action) -> None:
        # The driver's own retry loop can't be stopped by a signal, so ours is used.
        with self._session.start_transaction(
            ReadConcern("local"), WriteConcern("majority"), self._db.read_preference
        ):
            try:
                self.update({"$inc": {"batches": 1}}, permit := Permit(self._session))
                action(permit)
            except errors.NetworkTimeout:
                self._stop_at_server()  # Or the abort would queue behind it.
                raise

    def _before_deadline(self, action: Action) -> None:
        """A standalone has no transactions, so each command has the server check that it isn't late.

        The deadline lies within the lease, so it has passed before any other importer writes.
        """
        lease = self._lease
        window = min(lease.seconds, self._connection.timeout_seconds or lease.seconds)
        deadline = lease.require() + timedelta(seconds=window)
        void_at = time.monotonic() + window
        # The variable is never used: working it out is what fails. Each write does that, so it is short.
        let = {"timely": {"$sqrt": {"$subtract": [deadline, "$$NOW"]}}}
        try:
            action(Permit(self._session, let))
        except errors.PyMongoError as error:
            if first_error(error).get("code") == _ROOT_OF_A_NEGATIVE:
                raise errors.ExecutionTimeout(
                    late := f"a write took over {window:g} s to arrive",
                    _EXCEEDED_TIME_LIMIT,
                    {"code": _EXCEEDED_TIME_LIMIT, "errmsg": late},
                ) from None
            if isinstance(error, errors.ConnectionFailure):
                self._outlast(void_at)
            raise
        if not self._connection.retrying(lease.renew):
            self.note_doubt()  # An insert carries no deadline.
            raise lease.lost()

    def _outlast(self, void_at: float) -> None:
        """Nothing more is sent, by us or by the next importer, while an unanswered write could land."""
        self._lease.unanswered.add(self._lane)
        if not self._connection.stopping.wait(max(0, void_at - time.monotonic())):
            self._stop_at_server()
            self.note_doubt()
            self._lease.unanswered.discard(self._lane)

    def _stop_at_server(self) -> None:
        with suppress(errors.PyMongoError):
            self._db.client.admin.command("killSessions", [self._session.session_id])
