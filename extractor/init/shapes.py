"""Examines the shape of a parsed file: where its records are, and whether another file is like it.

Throughout `init`, "document" means the parsed content of one file.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from ...shared.records.fields import Record, is_list, is_mapping

# A dict with more keys than this is a lookup table, unless its values are of different kinds.
MAX_SECTION_KEYS = 12
# Records are looked for at most this many keys below the top of a document.
MAX_SEARCH_DEPTH = 4
# Only this many items of a list or dict are looked at to judge its shape.
MAX_COMPARED_ITEMS = 200
# Files or values are alike when this share of them has the same shape.
MIN_ALIKE_SHARE = 0.7

# These keys hold no records: XML's `#order`, a schema's `enum`, and what only tests or illustrates the data.
_NO_RECORDS_KEY = re.compile(r"#.*|enum|tests|examples")

Fields = frozenset[str]
T = TypeVar("T")


class Location(NamedTuple):
    """The location of records in a document. The default is the whole document."""

    # This is the JMESPath for the mapping's `records`.
    path: str = ""
    # This is true for a lookup table, which is a dict from ids to records, and false for a list.
    keyed: bool = False
    # These are the keys that lead from the top of the document to the records.
    keys: tuple[str, ...] = ()

    def child(self, key: str) -> "Location":
        """Return the location under one key of the dict at this location."""
        path = f"{self.path}.{quote_key(key)}" if self.path else quote_key(key)
        return Location(path, keys=(*self.keys, key))


# A container is a list of records or a lookup table, together with its location.
Container = tuple[Location, Any]


def quote_key(key: str) -> str:
    """Return a key as one step of a JMESPath, in double quotes unless it is a plain identifier."""
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key, ensure_ascii=False)


def most(test: Callable[[T], object], items: Collection[T]) -> bool:
    """Return whether more than half of the items pass the test."""
    return sum(bool(test(item)) for item in items) * 2 > len(items)


def usual_fields(field_sets: Collection[Iterable[str]]) -> Fields:
    """Return the fields that are in more than half of the sets."""
    counts = Counter(field for fields in field_sets for field in fields)
    return frozenset(field for field, count in counts.items() if count * 2 > len(field_sets))


def resembles(fields: Collection[str], usual: Fields) -> bool:
    """Return whether `fields` has over half of the usual fields, and at least a quarter of it is usual."""
    shared = len(usual.intersection(fields))
    return shared * 2 > len(usual) and shared * 4 >= len(fields)


def are_alike(field_sets: Collection[Collection[str]]) -> bool:
    """Return whether enough of the sets of fields resemble what is usual among them."""
    usual = usual_fields(field_sets)
    return sum(resembles(fields, usual) for fields in field_sets) >= MIN_ALIKE_SHARE * len(field_sets) > 0


def is_lookup_table(value: Any) -> bool:
    """Return whether a value is a dict whose keys are ids, and not the names of fields or sections.

    A small dict is one if its values are alike dicts, as in `{"kg": {"factor": 1000}, "g": {"factor": 1}}`.
    A large dict is one if enough of its values are of one kind: dicts, lists or scalars.
    """
    if not is_mapping(value):
        return False
    items = [item for item in islice(value.values(), MAX_COMPARED_ITEMS) if item is not None]
    if len(value) <= MAX_SECTION_KEYS:
        return len(items) > 1 and all(map(is_mapping, items)) and are_alike(items)
    kinds = Counter((is_mapping(item), is_list(item)) for item in items)
    return max(kinds.values(), default=0) >= MIN_ALIKE_SHARE * len(items) > 0


def holds_many_records(document: Any) -> bool:
    """Return whether a document is a list, or a lookup table of dicts, and so can't be a single record.

    A large dict of scalars doesn't count, since those may be the fields of one record.
    """
    return is_list(document) or (is_lookup_table(document) and all(map(is_mapping, document.values())))


def signature(document: Any) -> Fields:
    """Return the field names by which a document is compared with others.

    A single record gives its keys. Many records give their usual fields, marked by the kind of container:
    `[]name` in a list, and `{}name` in a lookup table. An item that is no dict counts as having the field
    `value`. If no field is usual, the mark stands alone.
    """
    if holds_many_records(document):
        items = islice(document if is_list(document) else document.values(), MAX_COMPARED_ITEMS)
        prefix = "[]" if is_list(document) else "{}"
        fields = usual_fields([item if is_mapping(item) else ["value"] for item in items])
        return frozenset(prefix + field for field in fields or [""])
    return frozenset(document) if is_mapping(document) else Fields()


def find_containers(value: Any, location: Location, *, lookup_tables: bool) -> Iterator[Container]:
    """Yield the outermost lists and lookup tables in the value at `location`.

    `lookup_tables` is false for XML, since the names of elements are never ids.
    """
    if is_list(value):
        yield location, value
    elif lookup_tables and is_lookup_table(value):
        yield location._replace(keyed=True), value
    elif is_mapping(value) and len(location.keys) < MAX_SEARCH_DEPTH:
        for key, item in value.items():
            if not _NO_RECORDS_KEY.fullmatch(key):
                yield from find_containers(item, location.child(key), lookup_tables=lookup_tables)


def find_inner_lists(record: Record) -> Iterator[Container]:
    """Yield each list of dicts in a record, and the lists inside its items, such as `regions[].cities[]`."""
    for key, items in record.items():
        if not _NO_RECORDS_KEY.fullmatch(key) and is_list(items) and items and all(map(is_mapping, items)):
            outer = Location().child(key)
            yield outer, items
            for item in items:
                for inner, inner_items in find_inner_lists(item):
                    path = f"{outer.path}[].{inner.path.removesuffix('[]')}[]"
                    yield Location(path, keys=(key, *inner.keys)), inner_items


def leaves(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted field and the value of each scalar other than null, at any depth."""
    if is_mapping(value):
        for key, item in value.items():
            yield from leaves(item, f"{field}.{key}" if field else key)
    elif is_list(value):
        for item in value:
            yield from leaves(item, field)
    elif value is not None:
        yield field, value
