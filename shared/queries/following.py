"""Keeping an outline and an index in step with a log that grows, or is replaced."""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Condition, Lock, Thread
from typing import NamedTuple

from ..errors import TagledgerError
from ..log.chain import Log
from .index import Index
from .outline import Outline

# A look at the log serves for this many times as long as it took, and at most for a second.
_LOOK_LASTS = 10
# Without visitors it looks this often, so that what was redacted doesn't linger in the index.
_IDLE_SECONDS = 60


class _Head(NamedTuple):
    first: int
    run: int
    digest: str

    @classmethod
    def of(cls, log: Log) -> "_Head":
        return cls(log.first, log.runs, log.head.digest if log.head else "")

    def leads_to(self, log: Log) -> bool:
        if self.first != log.first or self.run > log.runs:
            return False
        if self.run and log.changelog(self.run).digest != self.digest:
            return False
        for run in range(self.run + 1, log.runs + 1) if self.run else ():
            log.check_link(run)
        return True


class Indexing:
    """One chain's index, and the thread that fills it."""

    def __init__(self) -> None:
        self.index = Index()
        self.failure: Exception | None = None
        # Once a visitor has seen the failure, the next one starts again.
        self.was_told = False
        self._progress = Condition()
        self._wanted: Log | None = None
        self._busy = False

    def reach(self, log: Log) -> None:
        """The log is this thread's from now on."""
        with self._progress:
            self._wanted = log
            if not self._busy:
                self._busy = True
                Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while True:
            with self._progress:
                log, self._wanted = self._wanted, None
                self._progress.notify_all()
                if log is None or self.failure:
                    self._busy = False
                    return
            try:
                self.index.extend(log)
            except Exception as error:  # The next visitor is told.
                self.failure = error

    def covers(self, outline: Outline, patience_seconds: float) -> bool:
        with self._progress:
            self._progress.wait_for(
                lambda: self.failure or self.index.end >= outline.head.end, patience_seconds
            )
        if failure := self.failure:
            self.was_told = True
            raise failure
        return self.index.end >= outline.head.end


class View(NamedTuple):
    outline: Outline
    indexing: Indexing


class Follower:
    def __init__(self, open_log: Callable[[], Log]) -> None:
        """`open_log` gives a storage of its own each time, since none serves two threads."""
        self._open_log = open_log
        self._probe = open_log()
        self._lock = Lock()
        self._seen: tuple[_Head, View] | None = None
        self._good_until = 0.0

    def view(self) -> View:
        """If the log can't be read now, that is an error: what was seen before may have been redacted."""
        with self._lock:
            started = time.monotonic()
            if self._seen and self._seen[1].indexing.was_told:
                self._forget()
            if self._seen and started < self._good_until:
                return self._seen[1]
            probe = self._probe.listed_again()
            probe.require_storage()
            head, now = _Head.of(probe), time.monotonic()
            if not self._seen or head != self._seen[0]:
                self._seen = self._advanced()
            self._good_until = now + min((now - started) * _LOOK_LASTS, 1)
            return self._seen[1]

    def _advanced(self) -> tuple[_Head, View]:
        # The probe is new too, since a bucket keeps what it has downloaded.
        log, for_index, self._probe = (self._open_log() for _ in range(3))
        # The two must be the same, and a run may have come between their listings.
        while (head := _Head.of(log)) != _Head.of(for_index):
            log, for_index = for_index, self._open_log()
        if self._seen and not self._seen[0].leads_to(log):
            self._forget()
        view = View(Outline(log), self._seen[1].indexing if self._seen else Indexing())
        view.indexing.reach(for_index)
        return head, view

    def _forget(self) -> None:
        if self._seen:
            self._seen[1].indexing.index.close()
        self._seen = None

    def start(self) -> None:
        """Take the first look, which raises if the log is of no use, and go on in the background."""
        self.view()
        Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS)
            with suppress(TagledgerError, OSError):  # The next visitor is told.
                self.view()
