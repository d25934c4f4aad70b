"""The values that a record takes under its collection's unique indexes."""

from collections.abc import Hashable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from hashlib import blake2b
from itertools import product
from typing import Any, NamedTuple, cast

from .extended import as_plain, converted, parsed
from .fields import Record, is_list, is_mapping
from .settings import Settings
from .shapes import shape_of
from .spool import Doc
from .storable import decode, encode

_MISSING: Any = object()
_SCALARS = frozenset((str, int, float))


class Taken(NamedTuple):
    fields: tuple[str, ...]
    values: tuple[Hashable, ...]

    @property
    def digest(self) -> bytes:
        """Equal values have the same. A checkpoint stores it."""
        return blake2b(ascii((self.fields, _spelled(self.values))).encode(), digest_size=8).digest()


def _spelled(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_spelled, cast("tuple[object, ...]", value)))
    if isinstance(value, int | float | Decimal):
        return [f"{part:x}" for part in value.as_integer_ratio()]
    return value.isoformat() if isinstance(value, datetime) else value


class UniqueValues:
    """Two values are equal here if they are in any store: 1, 1.0 and true, or one moment in two zones."""

    def __init__(self, collection: str, collections: Mapping[str, Settings]) -> None:
        indexes = collections.get(collection, Settings()).all_indexes
        # Every record has an id of its own.
        self.indexes = [index.paths for index in indexes if index.unique and "_id" not in index.paths]
        self.shape = shape_of(collection, collections)
        # Under equal rules, a record takes equal values. Empty without a unique index.
        self.rules = encode({"indexes": self.indexes, "shape": self.shape}) if self.indexes else b""

    def __call__(self, doc: Doc) -> set[Taken]:
        record: Record = decode(bytes(doc))
        if self.shape.extended:
            record = converted(record, _unwrapped)
        record = self.shape.converter(_comparable)(record)
        return {Taken(fields, values) for fields in self.indexes for values in _rows(record, fields)}


def _unwrapped(wrapper: Record) -> object:
    value = parsed(wrapper)
    if "$numberDecimal" in wrapper:
        return number if (number := value.to_decimal()).is_finite() else str(number)
    return _comparable(value) if isinstance(value, datetime) else as_plain(wrapper)


def _comparable(value: object) -> object:
    if isinstance(value, datetime):
        return value.replace(microsecond=value.microsecond // 1000 * 1000)
    return value if isinstance(value, Decimal | int) else str(value)


def _rows(record: Record, fields: tuple[str, ...]) -> Iterator[tuple[Hashable, ...]]:
    """A record that lacks all the fields is not in the index. Otherwise, one that it lacks counts as null."""
    plain = tuple(map(record.get, fields))
    if _SCALARS.issuperset(map(type, plain)) and "." not in "".join(fields):
        yield plain
        return
    for row in _entries(record, [field.split(".") for field in fields]):
        if any(value is not _MISSING for value in row):
            yield tuple(None if value is _MISSING else value for value in row)


def _entries(value: Any, paths: list[list[str]]) -> list[tuple[Any, ...]]:
    """Paths that run through one list take their values from the same item."""
    if is_list(value):
        return [row for item in value for row in _entries(item, paths)] or [
            tuple(_MISSING if path else () for path in paths)
        ]
    if not is_mapping(value):
        return [tuple(_MISSING if path else value for path in paths)]
    groups: dict[str | None, list[int]] = {}
    for place, path in enumerate(paths):
        groups.setdefault(path[0] if path else None, []).append(place)
    parts = [
        [(_frozen(value),)]
        if key is None
        else _entries(value.get(key, _MISSING), [paths[place][1:] for place in places])
        for key, places in groups.items()
    ]
    order = [place for places in groups.values() for place in places]
    rows = (dict(zip(order, sum(row, ()), strict=True)) for row in product(*parts))
    return [tuple(row[place] for place in range(len(paths))) for row in rows]


def _frozen(value: Any) -> Hashable:
    if is_mapping(value):
        return tuple((key, _frozen(item)) for key, item in value.items())
    return tuple(map(_frozen, value)) if is_list(value) else value
