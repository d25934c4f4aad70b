"""The shape of a document: where its records are, and whether another is like it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ...shared.records.fields import Record, is_list, is_mapping

# A mapping with more keys than this is a lookup table, unless its values are of different kinds.
MOST_SECTIONS = 12
DEEPEST_PLACE = 4
COMPARED_ITEMS = 200
# Files are alike when this share of them has most of their usual fields, and little else.
ALIKE = 0.7

# XML's `#order`, a schema's `enum`, and what only checks or shows the data beside it.
_NO_RECORDS = re.compile(r"#.*|enum|tests|examples")

Fields = frozenset[str]


class Place(NamedTuple):
    """Where records are."""

    # JMESPath. It is empty for the whole document.
    path: str = ""
    keyed: bool = False
    # The keys that lead there.
    keys: tuple[str, ...] = ()

    def below(self, key: str) -> "Place":
        return Place(f"{self.path}.{step(key)}" if self.path else step(key), keys=(*self.keys, key))


def step(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key, ensure_ascii=False)


def usual_fields(each: Collection[Iterable[str]]) -> Fields:
    """Those that more than half have."""
    counts = Counter(field for fields in each for field in fields)
    return frozenset(field for field, count in counts.items() if count * 2 > len(each))


def resembles(fields: Collection[str], usual: Fields) -> bool:
    shared = len(usual.intersection(fields))
    return shared * 2 > len(usual) and shared * 4 >= len(fields)


def are_alike(each: Collection[Collection[str]]) -> bool:
    usual = usual_fields(each)
    return sum(resembles(fields, usual) for fields in each) >= ALIKE * len(each) > 0


def is_keyed(value: Any) -> bool:
    """Whether a mapping's keys are ids, and not the names of fields or sections."""
    if not is_mapping(value):
        return False
    items = [item for item in islice(value.values(), COMPARED_ITEMS) if item is not None]
    mappings = [item for item in items if is_mapping(item)]
    if len(value) <= MOST_SECTIONS:
        return len(mappings) == len(items) > 1 and are_alike(mappings)
    kinds = Counter((is_mapping(item), is_list(item)) for item in items)
    return max(kinds.values(), default=0) >= ALIKE * len(items) > 0


def holds_many(document: Any) -> bool:
    """Whether it can't be one record. Many plain values can: they may be its fields."""
    return is_list(document) or (is_keyed(document) and all(map(is_mapping, document.values())))


def signature(document: Any) -> Fields:
    """The fields by which two files are told to be alike."""
    if holds_many(document):
        items = islice(document if is_list(document) else document.values(), COMPARED_ITEMS)
        mark = "[]" if is_list(document) else "{}"
        fields = usual_fields([item if is_mapping(item) else ["value"] for item in items])
        return frozenset(mark + field for field in fields or [""])
    return frozenset(document) if is_mapping(document) else Fields()


def places(value: Any, at: Place, depth: int = 0, *, keys: bool = True) -> Iterator[tuple[Place, list[Any]]]:
    """Each list or lookup table with its items. `keys` is off for XML, whose names are never ids."""
    if is_list(value):
        yield at, value
    elif keys and is_keyed(value):
        yield at._replace(keyed=True), [*value.values()]
    elif is_mapping(value) and depth < DEEPEST_PLACE:
        for key, item in value.items():
            if not _NO_RECORDS.fullmatch(key):
                yield from places(item, at.below(key), depth + 1, keys=keys)


def inner_lists(record: Record) -> Iterator[tuple[Place, list[Any]]]:
    """The lists of mappings in a record, and those in their items."""
    for key, items in record.items():
        if not _NO_RECORDS.fullmatch(key) and is_list(items) and items and all(map(is_mapping, items)):
            outer = Place().below(key)
            yield outer, items
            for item in items:
                for place, inner in inner_lists(item):
                    path = f"{outer.path}[].{place.path.removesuffix('[]')}[]"
                    yield Place(path, keys=(key, *place.keys)), inner


def leaves(value: Any, field: str = "") -> Iterator[tuple[str, Any]]:
    """Each single value, with its dotted field."""
    if is_mapping(value):
        for key, item in value.items():
            yield from leaves(item, f"{field}.{key}" if field else key)
    elif is_list(value):
        for item in value:
            yield from leaves(item, field)
    elif value is not None:
        yield field, value
