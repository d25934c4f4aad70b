"""Collects the top-level field names that each collection's records have ever had.

The importer takes any other field of a document to be the application's.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

import msgspec
from msgspec import Raw

from ..format.model import Change
from ..records.storable import decode_top_level
from .summary import FieldNames

# A collection's names are given up beyond this size. Keys that are really data never stop coming, and a
# database's position, which stores the names, has to stay small.
_MAX_CHARACTERS = 100_000
_CHARACTERS_AROUND_A_NAME = 3
# A decoder searches a struct's fields one by one, so with more fields than this a dict is faster.
_MAX_STRUCT_FIELDS = 64
_BATCH_SIZE = 2000

_get_collection = attrgetter("collection")


def _is_within_limit(names: set[str]) -> bool:
    return sum(map(len, names)) + _CHARACTERS_AROUND_A_NAME * len(names) <= _MAX_CHARACTERS


def merge_field_names(*parts: FieldNames) -> FieldNames:
    """Return the union of the parts by collection, with None for a collection that has too many names.

    The result is the same whatever the order of the parts, and however the names are split among them.
    """
    merged: FieldNames = {}
    for collection in sorted({collection for part in parts for collection in part}):
        lists = [part[collection] for part in parts if collection in part]
        names = {name for listed in lists for name in listed or ()}
        merged[collection] = sorted(names) if None not in lists and _is_within_limit(names) else None
    return merged


@lru_cache(1024)
def _make_strict_decoder(names: frozenset[str]) -> Callable[[bytes], object]:
    """Return a function that raises ValueError if a record's JSON has a top-level field outside `names`.

    It is several times as fast as decoding to a dict. It also raises for every field if a struct can't have
    these names.
    """
    json_names = {f"f{number}": name for number, name in enumerate(sorted(names))}
    fields = [(field, Raw, None) for field in json_names]
    with suppress(ValueError):  # A name has a quote, a backslash or a control character.
        struct_type = msgspec.defstruct(
            "Known", fields, rename=json_names, forbid_unknown_fields=True, gc=False
        )
        return msgspec.json.Decoder(struct_type).decode
    return _make_strict_decoder(frozenset[str]())


class FieldNameCollector:
    """Collects the top-level field names of the records in the changes that it is shown."""

    def __init__(self) -> None:
        self._names: dict[str, frozenset[str] | None] = {}

    @property
    def names(self) -> FieldNames:
        """The sorted names so far by collection, with None for a collection that has too many."""
        return {
            collection: None if names is None else sorted(names) for collection, names in self._names.items()
        }

    def observe(self, changes: Sequence[Change]) -> None:
        """Add the field names of these changes' records."""
        for start in range(0, len(changes), _BATCH_SIZE):
            for collection, group in groupby(changes[start : start + _BATCH_SIZE], _get_collection):
                self._add_names(collection, group)

    def _add_names(self, collection: str, changes: Iterable[Change]) -> None:
        known = self._names.setdefault(collection, frozenset())
        if known is None:
            return
        docs = [change.doc for change in changes if change.doc]
        if 0 < len(known) <= _MAX_STRUCT_FIELDS:
            # Most batches bring no new name. A deque of length 0 runs through an iterator at C speed.
            try:
                deque(map(_make_strict_decoder(known), map(bytes, docs)), 0)
                return
            except ValueError:
                pass
        names: set[str] = set()
        deque(map(names.update, map(decode_top_level, map(bytes, docs))), 0)
        if not known.issuperset(names):
            self._names[collection] = known.union(names) if _is_within_limit(names.union(known)) else None
