"""A log without its changes: the releases, their names, and the open problems. Threads can share one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from threading import Lock
from typing import NamedTuple

from ..errors import UsageError
from ..format.model import Counts, Point, RevisionHead, totals
from ..log.chain import Log
from ..state.points import Points
from ..state.restore import revisions
from ..text import a_few, did_you_mean
from .entities import Records
from .problems import problem_histories
from .status import log_status

_BUILT_IN_ADDRESSES = "repositories"


class Cut(NamedTuple):
    """A point, less the revisions before it that a date leaves out."""

    end: Point
    left_out: frozenset[Point] = frozenset()

    def has(self, point: Point) -> bool:
        return point <= self.end and point not in self.left_out


class Release(NamedTuple):
    point: Point
    head: RevisionHead
    # A POINT that names just this one. Empty if it was folded, and is no point.
    name: str
    counts: Counts
    size: int

    @property
    def span(self) -> tuple[Cut, Cut]:
        return Cut(Point(self.point.run, self.point.revisions - 1)), Cut(self.point)


def by_date(release: Release) -> tuple[str, Point]:
    return release.head.date, release.point


def entity_counts(releases: Iterable[Release]) -> Counter[str]:
    counts = Counter[str]()
    for release in releases:
        counts.update(release.head.growth)
    return counts


def _identity(head: RevisionHead) -> tuple[str | None, ...]:
    """A checkpoint's entities know their revision without its counts."""
    return head.source, head.revision, head.commit, head.date, head.aside


def _named(listed: list[tuple[Point, RevisionHead]]) -> list[Release]:
    """As in a POINT, the last match has the name. The others, and those aside, go by their place."""
    holders: dict[tuple[str, str | None], Point] = {}
    for point, head in listed:
        if head.aside in (None, "late"):
            holders[head.source, head.revision] = point
            if not head.rereads:
                holders[head.source, head.commit] = point

    def name(point: Point, head: RevisionHead) -> str:
        if head.folded:
            return ""
        if head.aside or holders[head.source, head.revision] != point:
            return _place_name(point)
        like_a_commit = head.is_tag and re.fullmatch("[0-9a-fA-F]{4,64}", head.revision)
        return f"{'tag:' if like_a_commit else ''}{head.source}@{head.revision}"

    return [
        Release(point, head, name(point, head), counts := totals(head.counts), sum(counts.values()))
        for point, head in listed
    ]


def _place_name(point: Point) -> str:
    return f"revision:{point.run}.{point.revisions}"


class Outline:
    def __init__(self, log: Log) -> None:
        self.status = log_status(log)
        self.head = Cut(log.end)
        self.releases = _named(list(revisions(log)))
        self.open_problems = problem_histories(log) if self.status.trailer.open else []
        self.sources: dict[str, list[Release]] = defaultdict(list)
        for release in self.releases:
            self.sources[release.head.source].append(release)
        self.sources = dict(sorted(self.sources.items()))
        # Those that have left the config count too.
        self.collections = sorted({*log.collections(), *entity_counts(self.releases)})
        self.recorded_addresses = _recorded_addresses(log)
        self._by_name = {release.name: release for release in self.releases if release.name}
        self._by_head = {_identity(release.head): release for release in self.releases}
        # It reads from the log, which serves one thread at a time.
        self._points, self._lock = Points(log), Lock()

    def release_of(self, head: RevisionHead) -> Release | None:
        return self._by_head.get(_identity(head))

    def _find(self, text: str) -> Release | None:
        if text.startswith("revision:"):
            return next((r for r in self.releases if r.name and _place_name(r.point) == text), None)
        return self._by_name.get(text)

    def cut(self, text: str | None) -> Cut:
        """None stands for the head."""
        if text is None:
            return self.head
        if release := self._find(text):
            return Cut(release.point)
        with self._lock:
            end, left_out = self._points.cut(text)
        return Cut(end, frozenset(left_out))

    def span(self, text: str) -> tuple[Cut, Cut]:
        """Before the named run or revision, and after it."""
        if release := self._find(text):
            return release.span
        with self._lock:
            start, end = self._points.span(text)
        return Cut(start), Cut(end)

    def within(self, end: Cut, start: Cut | None = None) -> list[Release]:
        return [r for r in self.releases if end.has(r.point) and not (start and start.has(r.point))]

    def require(self, *, collection: str = "", source: str = "") -> None:
        for kind, name, known in (
            ("collection", collection, self.collections),
            ("source", source, self.sources),
        ):
            if name and name not in known:
                hint = did_you_mean(name, known) or f" It has: {a_few(known) or 'none yet'}."
                raise UsageError(f"The log has no {kind} `{name}`.{hint}")


def _recorded_addresses(log: Log) -> dict[str, object]:
    """Source -> whatever the built-in collection has as its `url`."""
    if _BUILT_IN_ADDRESSES not in log.collections():
        return {}
    # A collection of that name with more entities than that is the user's own.
    if log.head and log.head.trailer.entities.get(_BUILT_IN_ADDRESSES, 0) > len(log.cursors):
        return {}
    return {name: record.get("url") for name, record in Records(log, _BUILT_IN_ADDRESSES).items()}
