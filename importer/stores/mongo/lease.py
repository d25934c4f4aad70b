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
from ..base import LEASES, POSITIONS
from .client import Connection, Document

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_POLL_SECONDS = 0.2
_GRACE_SECONDS = 3
# Each lane is a session of its own, which sends one batch at a time.
_SESSIONS = ("session", "second_session")
LANES = len(_SESSIONS)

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
        # The lanes with a write that could still land. Until there is none, the lease isn't given up.
        self.unanswered: set[int] = set()

    @contextmanager
    def held(self, sessions: list[Any]) -> Generator[None]:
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
        """If this fails, the lease runs out by itself."""
        with suppress(PyMongoError), pymongo.timeout(2):
            self._db[LEASES].update_one(self._mine, {"$set": {"expires": _LONG_AGO, "holder": None}})

    @property
    def _mine(self) -> Document:
        return {"_id": self.log, "holder": self._holder}

    def _acquire(self, sessions: list[Any]) -> None:
        started, patience = time.monotonic(), None
        while not (lease := self._connection.retrying(lambda: self._try(sessions))):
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
        if previous := [lease[f"previous_{name}"] for name in _SESSIONS if lease.get(f"previous_{name}")]:
            with suppress(PyMongoError):
                self._db.client.admin.command("killSessions", previous)

    def _try(self, sessions: list[Any]) -> Document | None:
        leases = self._db[LEASES]
        with suppress(DuplicateKeyError):
            leases.update_one({"_id": self.log}, {"$setOnInsert": {"expires": _LONG_AGO}}, upsert=True)
        fences = [
            self._db[name].find_one(key, {"token": 1}) for name, key in map(self.fence_of, range(LANES))
        ]
        free = {
            "_id": self.log,
            "$or": [{"holder": self._holder}, {"$expr": {"$lte": ["$expires", "$$NOW"]}}],
        }
        taken: Document = {
            "holder": {"$literal": self._holder},
            "seconds": self.seconds,
            "expires": self._expiry,
            "token": {
                "$add": [{"$max": ["$token", 0, *(fence.get("token") for fence in fences if fence)]}, 1]
            },
        }
        for name, session in zip(_SESSIONS, sessions, strict=True):
            taken |= {f"previous_{name}": f"${name}", name: {"$literal": session}}
        return leases.find_one_and_update(free, [{"$set": taken}], return_document=ReturnDocument.AFTER)

    def _raise_fence(self) -> None:
        """From here on, no earlier holder's transaction or position can be written."""
        raised = {"$max": {"token": self.token}}
        for collection, key in map(self.fence_of, range(LANES)):
            self._connection.retrying(partial(self._db[collection].update_one, key, raised, upsert=True))

    def fence_of(self, lane: int) -> tuple[str, Document]:
        """Where its token is. Two transactions that wrote the same document would conflict."""
        return (LEASES, {"_id": f"{self.log}/{lane}"}) if lane else (POSITIONS, {"_id": self.log})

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
