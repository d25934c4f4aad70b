"""Waiting for data, and learning of new data, from the database alone."""

import logging
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

from ..shared.errors import OperationError
from .planning.readiness import obstacle
from .stores.base import Position, Store
from .stores.connect import open_store

T = TypeVar("T")

_POLL_SECONDS = 0.5


def _finished(store: Store, log: str | None) -> list[Position]:
    return [each for each in store.positions().values() if each.run and log in (None, each.log)]


class _Wait:
    def __init__(self, db: str, sources: Sequence[str], log: str | None, timeout: float | None) -> None:
        self._db, self._sources, self._log, self._timeout = db, sources, log, timeout
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._announced: str | None = None

    def look(self) -> list[Position] | None:
        """None while the data hasn't arrived. Raises once the time is up."""
        try:
            with open_store(self._db) as store:
                positions = _finished(store, self._log)
                reason = obstacle(store, positions, self._sources)
            if reason is None:
                return positions
        except OperationError as error:
            reason = str(error)
        if self.pause <= 0:
            raise OperationError(f"Gave up after {self._timeout:g} s. {reason}")
        if reason != self._announced:
            self._announced = reason
            logging.getLogger("tagledger").info("Waiting: %s", reason)
        return None

    @property
    def pause(self) -> float:
        return max(0, min(self._deadline - time.monotonic(), _POLL_SECONDS))


def wait_for_import(
    db: str, *sources: str, log: str | None = None, timeout: float | None = None
) -> list[Position]:
    """Block until the database holds a finished import, and the data of each `NAME` or `NAME@TAG` given.

    A database that is down is waited for too. Returns the finished positions.
    """
    wait = _Wait(db, sources, log, timeout)
    while (positions := wait.look()) is None:
        time.sleep(wait.pause)
    return positions


async def wait_for_import_async(
    db: str, *sources: str, log: str | None = None, timeout: float | None = None
) -> list[Position]:
    """The same for asyncio. It can be cancelled at any moment."""
    import asyncio

    wait = _Wait(db, sources, log, timeout)
    while (positions := await _in_thread(wait.look)) is None:
        await asyncio.sleep(wait.pause)
    return positions


async def _in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, it lets the program end while a silent database is still being asked."""
    import asyncio

    future = Future[T]()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


class NewData(NamedTuple):
    position: Position
    # Those in which a document was written or removed since the last one, in name order.
    collections: list[str]


class _Watch:
    def __init__(self, db: str, log: str | None) -> None:
        self._db, self._log = db, log
        self._seen: dict[str, dict[str, int]] = {}

    def look(self) -> list[NewData]:
        try:
            with open_store(self._db) as store:
                positions = _finished(store, self._log)
        except OperationError as error:
            logging.getLogger("tagledger").info("Waiting: %s", error)
            return []
        found: list[NewData] = []
        for position in positions:
            # Release 1.0.0 noted no changes.
            now, seen = (
                dict.fromkeys(position.collections, 0) | position.changed,
                self._seen.get(position.log, {}),
            )
            if names := sorted(name for name, count in now.items() if seen.get(name) != count):
                found.append(NewData(position, names))
            self._seen[position.log] = now
        return found


def watch_imports(db: str, *, log: str | None = None, interval: float = 1) -> Generator[NewData]:
    """What the database holds, and then what each finished import changes. It outlasts an outage."""
    watch = _Watch(db, log)
    while True:
        yield from watch.look()
        time.sleep(interval)


async def watch_imports_async(
    db: str, *, log: str | None = None, interval: float = 1
) -> AsyncGenerator[NewData]:
    """The same for asyncio. It can be cancelled at any moment."""
    import asyncio

    watch = _Watch(db, log)
    while True:
        for found in await _in_thread(watch.look):
            yield found
        await asyncio.sleep(interval)
