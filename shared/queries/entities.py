"""The entities at a point of the log."""

from collections.abc import Iterator
from typing import NamedTuple

from ..log.chain import Log, StrPath
from ..log.fold import fold
from ..log.points import Points
from ..records.fields import Record, values_at
from ..records.storable import decode


def read_entities(changelogs: StrPath, collection: str, *, at: str | int | None = None) -> dict[str, Record]:
    """A collection's records by id, in id order, at a POINT (default: the head)."""
    return dict(iter_entities(Log(changelogs), collection, at))


def iter_entities(log: Log, collection: str, at: str | int | None = None) -> Iterator[tuple[str, Record]]:
    log.require_collection(collection)
    folded = fold(Points(log).sections(at), collection)
    return ((key[1], decode(folded[key].doc)) for key in sorted(folded))


class Dangling(NamedTuple):
    collection: str
    id: str
    field: str
    target: str
    value: str


def dangling_references(log: Log) -> list[Dangling]:
    """The values of `references` fields that are no entity's id at the head."""
    references = {name: kept.references for name, kept in log.collections().items() if kept.references}
    folded = fold(log.sections()) if references else {}
    dangling: list[Dangling] = []
    for (collection, entity_id), change in folded.items():
        record = decode(change.doc) if collection in references else None
        for field, target in references.get(collection, {}).items():
            for value in values_at(record, field):
                if value not in (None, "") and (target, str(value)) not in folded:
                    dangling.append(Dangling(collection, entity_id, field, target, str(value)))
    return dangling
