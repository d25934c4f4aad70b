"""A lease on one log, which expires by the server's clock and is renewed while its holder works."""

import logging
import os
import socket
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import pymongo
from pymongo import ReturnDocument
from pymongo.database import Database
from pymongo.errors import DuplicateKeyError, PyMongoError

from ....shared.errors import OperationError
from ..base import LEASES, POSITIONS
from .client import Connection, Document

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_POLL_SECONDS = 0.2
_GRACE_SECONDS = 3

_logger = logging.getLogger("tagledger")


class Lease:
    def __init__(self, connection: Connection, db: Database[Document], log: str, seconds: float) -> None:
        self._connection = connection
        self._db = db
        self.log = log
        self.seconds = seconds
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{os.urandom(4).hex()}"
        self._expiry = {"$add": ["$$NOW", int(seconds * 1000)]}
        self.token = 0
        # False while a write that was sent under it could still land.
        self.release_early = True

    @contextmanager
    def held(self, session_id: Any) -> Generator[None]:
        stop = threading.Event()
        try:
            self._acquire(session_id)
            threading.Thread(target=self._keep_alive, args=(stop,), daemon=True).start()
            self._raise_fence()
            yield
        finally:
            stop.set()
            if self.release_early:
                self._release()

    def _release(self) -> None:
        """If this fails, the lease runs out by itself."""
        with suppress(PyMongoError), pymongo.timeout(2):
            self._db[LEASES].update_one(self._mine, {"$set": {"expires": _LONG_AGO, "holder": None}})

    @property
    def _mine(self) -> Document:
        return {"_id": self.log, "holder": self._holder}

    def _acquire(self, session_id: Any) -> None:
        started, patience = time.monotonic(), None
        while not (lease := self._connection.retrying(lambda: self._try(session_id))):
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
        if lease.get("previous_session"):
            with suppress(PyMongoError):
                self._db.client.admin.command("killSessions", [lease["previous_session"]])

    def _try(self, session_id: Any) -> Document | None:
        leases = self._db[LEASES]
        with suppress(DuplicateKeyError):
            leases.update_one({"_id": self.log}, {"$setOnInsert": {"expires": _LONG_AGO}}, upsert=True)
        fence = self._db[POSITIONS].find_one({"_id": self.log}, {"token": 1}) or {}
        free = {
            "_id": self.log,
            "$or": [{"holder": self._holder}, {"$expr": {"$lte": ["$expires", "$$NOW"]}}],
        }
        taken = {
            "holder": {"$literal": self._holder},
            "seconds": self.seconds,
            "expires": self._expiry,
            "token": {"$add": [{"$max": ["$token", fence.get("token", 0)]}, 1]},
            "previous_session": "$session",
            "session": {"$literal": session_id},
        }
        return leases.find_one_and_update(free, [{"$set": taken}], return_document=ReturnDocument.AFTER)

    def _raise_fence(self) -> None:
        """From here on, no earlier holder's transaction or position can be written."""
        raised = {"$max": {"token": self.token}}
        self._connection.retrying(
            lambda: self._db[POSITIONS].update_one({"_id": self.log}, raised, upsert=True)
        )

    def renew(self) -> datetime | None:
        """The server's time, unless the lease is lost."""
        lease = self._db[LEASES].find_one_and_update(
            self._mine, [{"$set": {"expires": self._expiry}}], return_document=ReturnDocument.AFTER
        )
        return lease["expires"] - timedelta(seconds=self.seconds) if lease else None

    def require(self) -> datetime:
        """Renew it, and return the server's time."""
        if now := self._connection.retrying(self.renew):
            return now
        raise self.lost()

    def _keep_alive(self, stop: threading.Event) -> None:
        while not stop.wait(self.seconds / 4):
            with suppress(PyMongoError):
                self.renew()

    def lost(self) -> OperationError:
        return OperationError(
            f"This import lost its lease on {self._connection.label} to another, and stopped. "
            "The next import finishes the job."
        )
