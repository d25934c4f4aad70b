"""Waiting for data, and learning of new data, from the database alone."""

import logging
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

from ..shared.errors import OperationError
from .bookkeeping.position import Position
from .migrations import SavedPosition, open_without_log, read_positions
from .readiness import reason_to_wait
from .stores.base import Store
from .stores.connect import open_store

T = TypeVar("T")

_POLL_SECONDS = 0.5


def _finished_imports(store: Store, log: str | None) -> list[SavedPosition]:
    """Return the positions that have a finished import: that of the log with this name, or all.

    A position's `run` is 0 until its first import has finished.
    """
    return [
        saved for name, saved in read_positions(store).items() if saved.position.run and log in (None, name)
    ]


class _Wait:
    """The state of one wait for data, which the blocking and the asyncio function share."""

    def __init__(self, db: str, sources: Sequence[str], log: str | None, timeout: float | None) -> None:
        self._db = db
        self._sources = sources
        self._log = log
        self._timeout = timeout
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        # The reason to wait that was logged last.
        self._announced: str | None = None

    def poll(self) -> list[Position] | None:
        """Return the finished positions if the data has arrived, else None. Raise once the time is up."""
        try:
            with open_store(self._db) as store:
                # Each position is paired with what tells which documents are its log's.
                imports = [open_without_log(store, saved) for saved in _finished_imports(store, self._log)]
                reason = reason_to_wait(store, imports, self._sources)
            if reason is None:
                return [position for position, _ in imports]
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
        """The seconds to sleep before the next poll, which are 0 once the time is up."""
        return max(0, min(self._deadline - time.monotonic(), _POLL_SECONDS))


def wait_for_import(
    db: str, *sources: str, log: str | None = None, timeout: float | None = None
) -> list[Position]:
    """Block until the database holds a finished import, and the data of each `NAME` or `NAME@TAG` given.

    `NAME` is a source. With `log`, only that log's imports count. A database that is down is waited for too.
    Returns the finished positions, or raises OperationError after `timeout` seconds.
    """
    wait = _Wait(db, sources, log, timeout)
    while (positions := wait.poll()) is None:
        time.sleep(wait.pause)
    return positions


async def wait_for_import_async(
    db: str, *sources: str, log: str | None = None, timeout: float | None = None
) -> list[Position]:
    """Do what `wait_for_import` does, without blocking the event loop. It can be cancelled at any moment."""
    import asyncio

    wait = _Wait(db, sources, log, timeout)
    while (positions := await _in_thread(wait.poll)) is None:
        await asyncio.sleep(wait.pause)
    return positions


async def _in_thread(work: Callable[[], T]) -> T:
    """Run the work in a daemon thread, and return its result.

    Unlike `asyncio.to_thread`, this lets the program end while a silent database is still being asked.
    """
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
    """A watcher's news that one log's import has changed the database."""

    position: Position
    # The collections in which a document was written or removed since the last news, in name order.
    collections: list[str]


class _Watch:
    """The state of one watcher, which the blocking and the asyncio function share."""

    def __init__(self, db: str, log: str | None) -> None:
        self._db = db
        self._log = log
        # For each log and collection, how many finished imports had changed it at the last poll.
        self._seen: dict[str, dict[str, int]] = {}

    def poll(self) -> list[NewData]:
        """Return the news since the last poll. A database that is down has none."""
        try:
            with open_store(self._db) as store:
                positions = [saved.position for saved in _finished_imports(store, self._log)]
        except OperationError as error:
            logging.getLogger("tagledger").info("Waiting: %s", error)
            return []
        news: list[NewData] = []
        for position in positions:
            # A collection without a counter is news at the first poll too.
            counters = dict.fromkeys(position.data.collections, 0) | position.data.change_counters
            seen = self._seen.get(position.log, {})
            if names := sorted(name for name, count in counters.items() if seen.get(name) != count):
                news.append(NewData(position, names))
            self._seen[position.log] = counters
        return news


def watch_imports(db: str, *, log: str | None = None, interval: float = 1) -> Generator[NewData]:
    """Yield what the database holds, and then what each finished import changes. It outlasts an outage."""
    watch = _Watch(db, log)
    while True:
        yield from watch.poll()
        time.sleep(interval)


async def watch_imports_async(
    db: str, *, log: str | None = None, interval: float = 1
) -> AsyncGenerator[NewData]:
    """Do what `watch_imports` does, without blocking the event loop. It can be cancelled at any moment."""
    import asyncio

    watch = _Watch(db, log)
    while True:
        for news in await _in_thread(watch.poll):
            yield news
        await asyncio.sleep(interval)
