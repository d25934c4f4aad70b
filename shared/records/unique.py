"""Computes the keys that a record occupies in its collection's unique indexes."""

from collections.abc import Hashable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from hashlib import blake2b
from itertools import product
from typing import Any, NamedTuple, cast

from .extended_json import convert_wrappers, parse_wrapper, to_plain_json
from .fields import Record, is_list, is_mapping
from .settings import Settings
from .shapes import build_document_shape
from .spool import Doc
from .storable import decode, encode

_MISSING: Any = object()
_SCALARS = frozenset((str, int, float))


class UniqueKey(NamedTuple):
    """One entry of a unique index: the index's fields, and a record's values for them."""

    fields: tuple[str, ...]
    values: tuple[Hashable, ...]

    @property
    def digest(self) -> bytes:
        """A short hash that is the same for equal keys. Checkpoints store it, so it must never change."""
        text = ascii((self.fields, _normalise_for_digest(self.values)))
        return blake2b(text.encode(), digest_size=8).digest()


def _normalise_for_digest(value: object) -> object:
    """Return the value in a form whose `ascii()` is the same for equal values, such as 1 and 1.0."""
    if isinstance(value, tuple):
        return tuple(map(_normalise_for_digest, cast("tuple[object, ...]", value)))
    if isinstance(value, int | float | Decimal):
        return [f"{part:x}" for part in value.as_integer_ratio()]
    return value.isoformat() if isinstance(value, datetime) else value


class UniqueIndexes:
    """One collection's unique indexes. Calling the object with a record's JSON returns the record's keys.

    Two values count as equal if they are equal in any store: 1, 1.0 and true, or one moment in two time
    zones.
    """

    def __init__(self, collection: str, collections: Mapping[str, Settings]) -> None:
        indexes = collections.get(collection, Settings()).all_indexes
        # The fields of each unique index. One with `_id` is left out, since ids never collide.
        self.indexes = [index.paths for index in indexes if index.unique and "_id" not in index.paths]
        self.shape = build_document_shape(collection, collections)
        # This encodes all that decides a record's keys, so keys that were computed under equal rules are
        # still valid. It is empty if there is no unique index.
        self.rules = encode({"indexes": self.indexes, "shape": self.shape}) if self.indexes else b""

    def __call__(self, doc: Doc) -> set[UniqueKey]:
        record: Record = decode(bytes(doc))
        # Extended JSON wrappers, and then the text in typed fields, become values that can be compared.
        if self.shape.extended:
            record = convert_wrappers(record, _wrapper_to_comparable)
        record = self.shape.converter(_native_to_comparable)(record)
        return {UniqueKey(fields, key) for fields in self.indexes for key in _index_keys(record, fields)}


def _wrapper_to_comparable(wrapper: Record) -> object:
    """Return the value by which an Extended JSON wrapper is compared."""
    value = parse_wrapper(wrapper)
    if "$numberDecimal" in wrapper:
        number = value.to_decimal()
        return number if number.is_finite() else str(number)
    return _native_to_comparable(value) if isinstance(value, datetime) else to_plain_json(wrapper)


def _native_to_comparable(value: object) -> object:
    """Return the value by which a native value is compared. BSON keeps times only to the millisecond."""
    if isinstance(value, datetime):
        return value.replace(microsecond=value.microsecond // 1000 * 1000)
    return value if isinstance(value, Decimal | int) else str(value)


def _index_keys(record: Record, fields: tuple[str, ...]) -> Iterator[tuple[Hashable, ...]]:
    """Yield each tuple of values that the record has in an index on `fields`. A list can give several.

    A record that lacks all the fields is not in the index. Otherwise, a missing field counts as null.
    """
    plain = tuple(map(record.get, fields))
    if _SCALARS.issuperset(map(type, plain)) and "." not in "".join(fields):
        yield plain
        return
    for row in _expand_paths(record, [field.split(".") for field in fields]):
        if any(value is not _MISSING for value in row):
            yield tuple(None if value is _MISSING else value for value in row)


def _expand_paths(value: Any, paths: list[list[str]]) -> list[tuple[Any, ...]]:
    """Return the rows of values that the paths reach in `value`, with one column for each path.

    Each path is a list of keys. A list gives rows for each of its items, and paths that run through the same
    list take their values from the same item. A path that leads nowhere gives `_MISSING`.
    """
    if is_list(value):
        item_rows = [row for item in value for row in _expand_paths(item, paths)]
        # An empty list is itself the value of a path that ends here, and `()` stands for it.
        return item_rows or [tuple(_MISSING if path else () for path in paths)]
    if not is_mapping(value):
        return [tuple(_MISSING if path else value for path in paths)]
    # The paths are grouped by their first key, or under None if they end here. The rows are all
    # combinations of the groups' rows, with the columns put back in the order of `paths`.
    groups: dict[str | None, list[int]] = {}
    for column, path in enumerate(paths):
        groups.setdefault(path[0] if path else None, []).append(column)
    parts: list[list[tuple[Any, ...]]] = []
    for key, columns in groups.items():
        if key is None:
            parts.append([(_to_hashable(value),)])
        else:
            parts.append(_expand_paths(value.get(key, _MISSING), [paths[column][1:] for column in columns]))
    order = [column for columns in groups.values() for column in columns]
    rows = (dict(zip(order, sum(row, ()), strict=True)) for row in product(*parts))
    return [tuple(row[column] for column in range(len(paths))) for row in rows]


def _to_hashable(value: Any) -> Hashable:
    if is_mapping(value):
        return tuple((key, _to_hashable(item)) for key, item in value.items())
    return tuple(map(_to_hashable, value)) if is_list(value) else value
