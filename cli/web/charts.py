"""A timeline as shapes. Every length is a percentage of its chart, so that text keeps its size on a phone."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from ...shared.format.model import OPS, Op
from ...shared.queries.timeline import Timeline

_MOST_SOURCES = 4
_MOST_LINES = 6
_DATE_LABELS = 4
# So that a small release shows beside a first import.
_LOWEST_BAR = 1


class Bar(NamedTuple):
    op: Op
    x: float
    y: float
    width: float
    height: float
    title: str


class Scale(NamedTuple):
    top: int

    @classmethod
    def reaching(cls, highest: int) -> "Scale":
        """Its half is a whole number too."""
        tops = (factor * 10**power for power in count() for factor in (2, 3, 4, 6, 8, 10, 12, 16))
        return cls(next(top for top in tops if top >= highest and top % 2 == 0))

    def y(self, value: int) -> float:
        return round(100 - 100 * value / self.top, 2)


class Charts:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        changes, entities = timeline.changes, timeline.entities
        self._band = 100 / max(len(timeline.days), 1)
        self.sources = sorted(
            sorted(changes, key=lambda s: -sum(map(Counter[Op].total, changes[s])))[:_MOST_SOURCES]
        )
        self.collections = sorted(entities, key=lambda name: -entities[name][-1])[:_MOST_LINES]
        self.entity_scale = Scale.reaching(max((max(entities[name]) for name in self.collections), default=0))

    def dates(self) -> list[tuple[float, str]]:
        days = self.timeline.days
        length = 10 if self.timeline.unit in ("day", "week") else 7
        step = -(-len(days) // _DATE_LABELS)
        return [
            (round((n + 0.5) * self._band, 2), days[n][:length]) for n in range(step // 2, len(days), step)
        ]

    def scale(self, source: str) -> Scale:
        return Scale.reaching(max(map(Counter[Op].total, self.timeline.changes[source])))

    def bars(self, source: str) -> Iterator[Bar]:
        scale, width = self.scale(source), min(self._band * 0.76, 6)
        for n, (day, counts) in enumerate(
            zip(self.timeline.days, self.timeline.changes[source], strict=True)
        ):
            x, y = round((n + 0.5) * self._band - width / 2, 2), 100.0
            for op in OPS:
                if counts[op]:
                    y -= (height := max(100 * counts[op] / scale.top, _LOWEST_BAR))
                    title = f"{op}: {counts[op]:,} in the {self.timeline.unit} to {day}"
                    yield Bar(op, x, round(y, 2), round(width, 2), round(height, 2), title)

    def line(self, collection: str) -> str:
        levels = map(self.entity_scale.y, self.timeline.entities[collection])
        return " ".join(
            f"{n * self._band:.2f},{y} {(n + 1) * self._band:.2f},{y}" for n, y in enumerate(levels)
        )
