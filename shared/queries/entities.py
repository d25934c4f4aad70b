"""The entities at a point of the log."""

from collections.abc import Iterator
from typing import NamedTuple

from ..errors import UsageError
from ..log.address import Address
from ..log.chain import Log
from ..log.fold import fold
from ..log.points import Points
from ..records.fields import Record
from ..records.paths import paths
from ..records.storable import decode
from ..text import did_you_mean
from .deltas import leaves


def read_entities(changelogs: Address, collection: str, *, at: str | int | None = None) -> dict[str, Record]:
    """A collection's records by id, in id order, at a POINT (default: the head)."""
    return dict(iter_entities(Log(changelogs), collection, at))


def iter_entities(log: Log, collection: str, at: str | int | None = None) -> Iterator[tuple[str, Record]]:
    log.require_collection(collection)
    folded = fold(Points(log).sections(at), collection)
    return ((key[1], decode(folded[key].doc)) for key in sorted(folded))


def existing_fields(options: list[str], records: list[Record], collection: str) -> list[str]:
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
                for r in records[:2000]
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


def dangling_references(log: Log) -> list[Dangling]:
    """The values of `references` fields that are no entity's id at the head."""
    references = {name: kept.references for name, kept in log.collections().items() if kept.references}
    folded = fold(log.sections()) if references else {}
    dangling: list[Dangling] = []
    for (collection, entity_id), change in folded.items():
        record = decode(change.doc) if collection in references else None
        for field, target in references.get(collection, {}).items():
            for value in paths(field).values(record):
                text = str(value).lower() if isinstance(value, bool) else str(value)
                if value not in (None, "") and (target, text) not in folded:
                    dangling.append(Dangling(collection, entity_id, field, target, text))
    return dangling
