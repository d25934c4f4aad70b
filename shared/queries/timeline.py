"""Releases on one calendar, whatever the order in which their sources were recorded."""

from bisect import bisect_left
from calendar import monthrange
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import accumulate
from typing import NamedTuple

from ..format.model import Op
from .outline import Release

_MOST_PERIODS = 72
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120, "two centuries": 2400}


class Timeline(NamedTuple):
    unit: str
    # Each period's last day.
    days: list[str]
    # Source -> its changes in each period.
    changes: dict[str, list[Counter[Op]]]
    # Collection -> its entities at the end of each period.
    entities: dict[str, list[int]]


def _periods(first: date, last: date) -> tuple[str, list[date]]:
    for unit, days in (("day", 1), ("week", 7)):
        if (last - first).days < days * (_MOST_PERIODS // 2):
            ends = range(last.toordinal(), first.toordinal() - 1, -days)
            return unit, [*map(date.fromordinal, reversed(ends))]
    start, end = (day.year * 12 + day.month - 1 for day in (first, last))
    unit, step = next(item for item in _MONTHS.items() if end - start < item[1] * _MOST_PERIODS)
    months = [divmod(month, 12) for month in range(start // step * step + step - 1, end // step * step, step)]
    return unit, [*(date(year, n + 1, monthrange(year, n + 1)[1]) for year, n in months), last]


def _days_in_force(releases: Sequence[Release], last_day: str) -> Iterator[tuple[str, Release]]:
    """The first day whose POINT takes each in: a revision also brings all that its source had before it."""
    by_source: dict[str, str] = {}
    of_any = last_day
    for release in reversed(releases):
        head = release.head
        day, later = head.date[:10], by_source.get(head.source, last_day)
        if head.aside:
            yield min(later, max(day, of_any)), release
        else:
            by_source[head.source], of_any = min(day, later), min(day, of_any)
            yield by_source[head.source], release


def timeline(shown: Sequence[Release], all_so_far: Sequence[Release] = ()) -> Timeline:
    """`shown` give the dates and the changes, and `all_so_far` the entities. Both are in the log's order."""
    if not shown:
        return Timeline("day", [], {}, {})
    dates = [release.head.date[:10] for release in shown]
    unit, ends = _periods(date.fromisoformat(min(dates)), date.fromisoformat(max(dates)))
    days = [end.isoformat() for end in ends]
    changes = {source: [Counter[Op]() for _ in days] for source in sorted({r.head.source for r in shown})}
    for day, release in zip(dates, shown, strict=True):
        changes[release.head.source][bisect_left(days, day)].update(release.counts)
    grown: dict[str, list[int]] = {}
    for day, release in _days_in_force(all_so_far, days[-1]):
        for name, count in release.head.growth.items():
            grown.setdefault(name, [0] * len(days))[bisect_left(days, day)] += count
    return Timeline(unit, days, changes, {name: [*accumulate(grown[name])] for name in sorted(grown)})
