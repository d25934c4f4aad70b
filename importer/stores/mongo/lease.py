"""A lease on one log, which expires by the server's clock and is renewed while its holder works."""

import logging
import os
import socket
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import pymongo
from pymongo import ReturnDocument
from pymongo.database import Database
from pymongo.errors import DuplicateKeyError, PyMongoError

from ....shared.errors import OperationError
from ..base import LEASES, POSITIONS, Document
from .client import Connection

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_POLL_SECONDS = 0.2
# An importer waits for another's lease for as long as that lease lasts, and this much longer.
_GRACE_SECONDS = 3
# A lane is one of the parallel senders of batches. Each has a session, which the lease notes under this key.
_SESSIONS = ("session", "second_session")
LANES = len(_SESSIONS)

_logger = logging.getLogger("tagledger")


class Lease:
    """An importer's exclusive right to write one log's documents, kept in the LEASES collection.

    Each new holder gets a higher `token`, and writes it into one fence document for each lane. A transaction
    also updates its lane's fence document, on condition of the token, so an earlier holder's can't commit.
    """

    def __init__(self, connection: Connection, db: Database[Document], log: str, seconds: float) -> None:
        self._connection = connection
        self._db = db
        self.log = log
        self.seconds = seconds
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{os.urandom(4).hex()}"
        self._expiry = {"$add": ["$$NOW", int(seconds * 1000)]}
        self.token = 0
        # The lanes with an unanswered write that could still land. While there is one, the lease is not
        # released.
        self.unanswered: set[int] = set()

    @contextmanager
    def held(self, sessions: list[Any]) -> Generator[None]:
        """Hold the lease for the block, and renew it meanwhile. `sessions` are the lanes' session ids."""
        stop = threading.Event()
        try:
            self._acquire(sessions)
            threading.Thread(target=self._keep_alive, args=(stop,), daemon=True).start()
            self._raise_fence()
            yield
        finally:
            stop.set()
            if not self.unanswered:
                self._release()

    def _release(self) -> None:
        """Give the lease up. A failure is ignored, since the lease then runs out by itself."""
        with suppress(PyMongoError), pymongo.timeout(2):
            self._db[LEASES].update_one(self._if_held, {"$set": {"expires": _LONG_AGO, "holder": None}})

    @property
    def _if_held(self) -> Document:
        """The filter that matches the lease's document only while this importer holds it."""
        return {"_id": self.log, "holder": self._holder}

    def _acquire(self, sessions: list[Any]) -> None:
        """Take the lease, waiting long enough to outlast a dead holder. Raise if a live one keeps it."""
        started = time.monotonic()
        patience = None
        while True:
            lease = self._connection.retrying(lambda: self._try_acquire(sessions))
            if lease:
                break
            other = self._connection.retrying(lambda: self._db[LEASES].find_one({"_id": self.log})) or {}
            if patience is None:
                patience = other.get("seconds", self.seconds) + _GRACE_SECONDS
                _logger.info("Waiting up to %g s for the lease that %s holds.", patience, other.get("holder"))
            if time.monotonic() - started > patience:
                raise OperationError(
                    f"Another importer ({other.get('holder')}) is at work on {self._connection.label}. "
                    "Retry later."
                )
            time.sleep(_POLL_SECONDS)
        self.token = lease["token"]
        # A dead or frozen holder's open transaction would block us until the server's own limit.
        previous = [lease[f"previous_{name}"] for name in _SESSIONS if lease.get(f"previous_{name}")]
        if previous:
            with suppress(PyMongoError):
                self._db.client.admin.command("killSessions", previous)

    def _try_acquire(self, sessions: list[Any]) -> Document | None:
        """Take the lease if it is free, and return its document. Return None if another holds it.

        It is free if it has expired, or if this importer has it from an attempt whose answer was lost. The
        last holder's session ids move to `previous_*` keys, so that `_acquire` can kill those sessions.
        """
        leases = self._db[LEASES]
        with suppress(DuplicateKeyError):
            leases.update_one({"_id": self.log}, {"$setOnInsert": {"expires": _LONG_AGO}}, upsert=True)
        fences = [
            self._db[name].find_one(key, {"token": 1}) for name, key in map(self.fence_of, range(LANES))
        ]
        # The new token must exceed the fences' too, in case somebody has deleted the lease's document.
        fence_tokens = [fence.get("token") for fence in fences if fence]
        free = {
            "_id": self.log,
            "$or": [{"holder": self._holder}, {"$expr": {"$lte": ["$expires", "$$NOW"]}}],
        }
        taken: Document = {
            "holder": {"$literal": self._holder},
            "seconds": self.seconds,
            "expires": self._expiry,
            "token": {"$add": [{"$max": ["$token", 0, *fence_tokens]}, 1]},
        }
        for name, session in zip(_SESSIONS, sessions, strict=True):
            taken |= {f"previous_{name}": f"${name}", name: {"$literal": session}}
        return leases.find_one_and_update(free, [{"$set": taken}], return_document=ReturnDocument.AFTER)

    def _raise_fence(self) -> None:
        """Write the token into the fence documents, so that no earlier holder's transaction can commit."""
        raised = {"$max": {"token": self.token}}
        for collection, key in map(self.fence_of, range(LANES)):
            self._connection.retrying(partial(self._db[collection].update_one, key, raised, upsert=True))

    def fence_of(self, lane: int) -> tuple[str, Document]:
        """Return the collection and the key of a lane's fence document. The first lane's is the position.

        Each lane has its own, since two transactions that wrote the same document would conflict.
        """
        return (LEASES, {"_id": f"{self.log}/{lane}"}) if lane else (POSITIONS, {"_id": self.log})

    def renew(self) -> datetime | None:
        """Extend the lease and return the server's time, or return None if the lease is lost."""
        lease = self._db[LEASES].find_one_and_update(
            self._if_held, [{"$set": {"expires": self._expiry}}], return_document=ReturnDocument.AFTER
        )
        return lease["expires"] - timedelta(seconds=self.seconds) if lease else None

    def require(self) -> datetime:
        """Extend the lease and return the server's time. Raise OperationError if the lease is lost."""
        now = self._connection.retrying(self.renew)
        if now is None:
            raise self.lost_error()
        return now

    def _keep_alive(self, stop: threading.Event) -> None:
        while not stop.wait(self.seconds / 4):
            with suppress(PyMongoError):
                self.renew()

    def lost_error(self) -> OperationError:
        return OperationError(
            f"This import lost its lease on {self._connection.label} to another, and stopped. "
            "The next import finishes the job."
        )
