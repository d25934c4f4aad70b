"""What a store should hold: entities, history rows and revision rows, all as writes."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

import msgspec

from ...shared.format.model import Change, Place, Point, RevisionHead
from ...shared.log.section import Section
from ...shared.records.settings import Index, Settings, history_name
from ...shared.state.summary import FieldNames
from ..stores.base import REVISIONS, Mode, Origin, Write
from ..stores.layout import OF_REVISIONS, entity_layout, history_layout

HISTORY_INDEX = Index(["id", "_id"])
REVISIONS_INDEX = Index(["source", "revision"])

_to_json = msgspec.json.Encoder().encode


class _RevisionRow(msgspec.Struct):
    source: str
    revision: str
    commit: str | None
    date: str
    aside: str | None
    run: int
    point: int


class Documents:
    def __init__(self, log: str, collections: dict[str, Settings], fields: FieldNames) -> None:
        self._log = log
        self.layout = cache(partial(entity_layout, collections=collections, fields=fields))
        self._history = {
            name: history_layout(name, collections) for name, kept in collections.items() if kept.history
        }
        self._last: tuple[RevisionHead, Place, Origin] | None = None

    def entity(self, mode: Mode, change: Change) -> Write:
        origin = None if mode == "remove" else self._origin(change)
        return Write(mode, change.collection, change.id, change.doc, origin, self.layout(change.collection))

    def _origin(self, change: Change) -> Origin:
        """Neighbouring changes mostly share theirs."""
        last, revision = self._last, change.revision
        if last is None or last[0] is not revision or last[1] != change.place:
            origin = Origin(self._log, change.owner, revision.revision, revision.commit, change.file or None)
            last = self._last = (revision, change.place, origin)
        return last[2]

    def history_rows(
        self, sections: Iterable[Section], hidden: Callable[[Section], set[str]]
    ) -> Iterator[Write]:
        """A row per change, in one pass. Each collection's come in `_id` order."""
        for section in sections if self._history else ():
            if self._history.keys().isdisjoint(section.revision.counts):
                continue
            numbered = section.revision.first_at or section.point
            prefix, point, date = _row_id(numbered), numbered.number, section.revision.date
            owners = hidden(section)
            for number, change in enumerate(section.changes(), 1):
                if (layout := self._history.get(change.collection)) and change.place.source not in owners:
                    doc = None if change.op == "remove" else msgspec.Raw(bytes(change.doc))
                    row = {"id": change.id, "op": change.op, "point": point, "date": date, "doc": doc}
                    name, origin = history_name(change.collection), self._origin(change)
                    yield Write("insert", name, f"{prefix}.{number:09}", _to_json(row), origin, layout)

    def revision_rows(self, revisions: Iterable[tuple[Point, RevisionHead]]) -> Iterator[Write]:
        """A row per revision, in `_id` order, which turns a tag into a `point`."""
        for recorded_at, revision in revisions:
            point = revision.first_at or recorded_at
            named = (revision.source, revision.revision, revision.commit)
            row = _RevisionRow(*named, revision.date, revision.aside, point.run, point.number)
            origin = Origin(self._log, *named, None)
            yield Write(
                "insert", REVISIONS, f"{self._log}/{_row_id(point)}", _to_json(row), origin, OF_REVISIONS
            )


def _row_id(point: Point) -> str:
    return "%08d.%09d" % point  # noqa: UP031 - twice as fast, for logs of many revisions
