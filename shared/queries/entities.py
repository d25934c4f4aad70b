"""The entities at a point of the log."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..errors import UsageError
from ..log.address import Address
from ..log.chain import Log
from ..records.extended import as_plain
from ..records.fields import Record
from ..records.ids import spelled_as
from ..records.paths import paths
from ..records.settings import Settings
from ..records.shapes import identified, shape_of
from ..records.storable import decode
from ..state.points import Points
from ..state.restore import fold_at
from ..text import did_you_mean, shortened
from .deltas import leaves


class Records:
    """A collection at a POINT, in id order. Each pass decodes the records anew, to spare memory."""

    def __init__(self, log: Log, collection: str, at: str | int | None = None) -> None:
        log.require_collection(collection)
        points = Points(log)
        self.shape = shape_of(collection, log.collections(points.cut(at)[0]))
        entities = points.fold(at, [collection]).entities[collection]
        self._docs = {change.id: change.doc for change in entities.changes(to_keep=True)}

    def items(self) -> Iterator[tuple[str, Record]]:
        return ((name, decode(bytes(self._docs[name]))) for name in sorted(self._docs))

    def __iter__(self) -> Iterator[Record]:
        """Each with its `_id`."""
        return (identified(name, record, self.shape) for name, record in self.items())

    def __len__(self) -> int:
        return len(self._docs)


def read_entities(changelogs: Address, collection: str, *, at: str | int | None = None) -> dict[str, Record]:
    """A collection's records by id, in id order, at a POINT (default: the head)."""
    return dict(Records(Log(changelogs), collection, at).items())


def existing_fields(options: list[str], records: Records, collection: str) -> list[str]:
    """`_id` and the dotted fields that the options name, alone or between commas."""

    def exists(field: str) -> bool:
        return any(field in record or paths(field).values(record) for record in records)

    named = [
        part
        for option in options
        for part in ([option] if exists(option) else map(str.strip, option.split(",")))
    ]
    for field in named:
        if records and not exists(field):
            known = {
                ".".join(map(str, path[:depth]))
                for r in islice(records, 2000)
                for path, _ in leaves(r)
                for depth in (1, 2, 9)
            }
            raise UsageError(
                f"No entity of `{collection}` has the field `{field}`.{did_you_mean(field, known)}"
            )
    return list(dict.fromkeys(["_id", *named]))


class Dangling(NamedTuple):
    collection: str
    id: str
    field: str
    target: str
    value: str

    @property
    def text(self) -> str:
        collection, entity_id, name, target, value = self
        return f"{collection} {entity_id}: `{name}` refers to `{shortened(value)}`, which {target} lacks"


def dangling_references(log: Log) -> list[Dangling]:
    """The values of `references` fields that are no entity's id at the head."""
    collections = log.collections()
    references = {name: kept.references for name, kept in collections.items() if kept.references}
    targets = {target for fields in references.values() for target in fields.values()}
    if not targets:
        return []
    entities = fold_at(log, None, {*references, *targets}).entities
    ids = {target: {change.id for change in entities[target].changes()} for target in targets}
    dangling: list[Dangling] = []
    for change in (change for name in references for change in entities[name].changes()):
        record = decode(bytes(change.doc))
        for field, target in references[change.collection].items():
            for value in paths(field).values(record):
                text = str(value).lower() if isinstance(value, bool) else str(as_plain(value))
                text = spelled_as(text, collections.get(target, Settings()).id_type) or text
                if value not in (None, "") and text not in ids[target]:
                    dangling.append(Dangling(change.collection, change.id, field, target, text))
    return dangling
