"""The top-level fields that a log has recorded. Any other field of a document is the application's."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

import msgspec
from msgspec import Raw

from ..format.model import Change
from ..records.storable import top_level
from .summary import FieldNames

# Where the keys are data, they have no end, and a position has to stay small.
_MOST_CHARACTERS = 100_000
_CHARACTERS_AROUND_A_NAME = 3
# A struct's fields are searched one by one.
_MOST_NAMES_FOR_A_STRUCT = 64
_CHANGES_AT_ONCE = 2000

_COLLECTION = attrgetter("collection")


def _fit(names: set[str]) -> bool:
    return sum(map(len, names)) + _CHARACTERS_AROUND_A_NAME * len(names) <= _MOST_CHARACTERS


def joined(*parts: FieldNames) -> FieldNames:
    """The same whatever the order, and however the names are split among the parts."""
    found: FieldNames = {}
    for collection in sorted({collection for part in parts for collection in part}):
        lists = [part[collection] for part in parts if collection in part]
        names = {name for listed in lists for name in listed or ()}
        found[collection] = sorted(names) if None not in lists and _fit(names) else None
    return found


@lru_cache(1024)
def _decoder_of(names: frozenset[str]) -> Callable[[bytes], object]:
    """It raises ValueError for any other name, and is several times as fast as making a dict."""
    spelled = {f"f{number}": name for number, name in enumerate(sorted(names))}
    fields = [(field, Raw, None) for field in spelled]
    with suppress(ValueError):  # A name has a quote, a backslash or a control character.
        kind = msgspec.defstruct("Known", fields, rename=spelled, forbid_unknown_fields=True, gc=False)
        return msgspec.json.Decoder(kind).decode
    return _decoder_of(frozenset[str]())


class FieldWatch:
    """Watches changes go by."""

    def __init__(self) -> None:
        self._names: dict[str, frozenset[str] | None] = {}

    @property
    def names(self) -> FieldNames:
        return {name: None if found is None else sorted(found) for name, found in self._names.items()}

    def see(self, changes: Sequence[Change]) -> None:
        for start in range(0, len(changes), _CHANGES_AT_ONCE):
            for collection, some in groupby(changes[start : start + _CHANGES_AT_ONCE], _COLLECTION):
                self._see(collection, some)

    def _see(self, collection: str, changes: Iterable[Change]) -> None:
        if (known := self._names.setdefault(collection, frozenset())) is None:
            return
        docs = [change.doc for change in changes if change.doc]
        if 0 < len(known) <= _MOST_NAMES_FOR_A_STRUCT:
            try:
                deque(map(_decoder_of(known), map(bytes, docs)), 0)
                return
            except ValueError:
                pass
        names: set[str] = set()
        deque(map(names.update, map(top_level, map(bytes, docs))), 0)
        if not known.issuperset(names):
            self._names[collection] = known.union(names) if _fit(names.union(known)) else None
