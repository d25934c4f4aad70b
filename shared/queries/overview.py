"""A log, or a range of it, at a glance. Its size is bounded, however many changes the log has."""

from collections import deque
from typing import NamedTuple

from ..errors import UsageError
from ..format.model import Change, Counts, Point
from ..log.chain import Log
from ..state.versions import last_versions
from .diff import Difference, Filters, between, diff, tally
from .outline import Outline, Release, by_date


class Excerpt(NamedTuple):
    release: Release
    # Its last changes, the last first, each with what it did to its entity.
    changes: list[tuple[Change, Difference]]
    left_out: int


class Range(NamedTuple):
    first: str
    second: str
    net: dict[str, Counts]


class Overview(NamedTuple):
    outline: Outline
    range: Range | None
    # Those of the range, and all up to its end.
    releases: list[Release]
    all_so_far: list[Release]
    # Newest first, by date.
    excerpts: list[Excerpt]
    # The changes that no excerpt has.
    left_out: int


def overview(log: Log, recent: int, first: str | None = None, second: str = "head") -> Overview:
    outline = Outline(log)
    start, end = None if first is None else outline.cut(first), outline.cut(second)
    releases = outline.within(end, start)
    if start and not releases and outline.within(start, end):
        raise UsageError(f"`{first}` lies after `{second}`. Name the earlier point first.")
    shares: dict[Point, int] = {}
    newest = sorted((release for release in releases if release.size), key=by_date, reverse=True)
    for release in newest:
        if recent:
            shares[release.point] = share = min(recent, release.size)
            recent -= share
    found = _last_changes(log, shares) if shares else {}
    return Overview(
        outline,
        None if first is None else Range(first, second, tally(diff(log, first, second, Filters()))),
        releases,
        outline.within(end),
        [Excerpt(r, found[r.point][::-1], r.size - shares[r.point]) for r in newest[: len(shares)]],
        sum(release.size for release in releases) - sum(shares.values()),
    )


def _last_changes(log: Log, shares: dict[Point, int]) -> dict[Point, list[tuple[Change, Difference]]]:
    """So many of each revision. A second pass finds what those entities were before."""
    start, end = Point(min(shares).run, min(shares).revisions - 1), max(shares)
    taken = {
        section.point: deque(section.changes(), shares[section.point])
        for section in log.sections(start, end)
        if section.point in shares
    }
    keys = {(change.collection, change.id) for changes in taken.values() for change in changes}
    state, ids = last_versions(log, keys, start), {entity_id for _, entity_id in keys}
    found: dict[Point, list[tuple[Change, Difference]]] = {}
    for section in log.sections(start, end):
        steps: deque[tuple[Change | None, Change]] = deque(maxlen=shares.get(section.point, 0))
        for change in section.changes(ids):
            steps.append((state.get(key := (change.collection, change.id)), change))
            state[key] = change
        found[section.point] = [(new, net) for old, new in steps if (net := between(old, new))]
    return found
