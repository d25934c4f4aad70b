"""Whether a record fits its collection's types and indexes."""

from itertools import combinations
from typing import Any

from ..errors import UnstorableError
from ..text import shortened
from .fields import is_list, is_mapping
from .natives import native, native_fields
from .paths import paths
from .settings import FieldType, Settings
from .storable import decode, encode, refuse


class UnindexableError(UnstorableError):
    pass


class Fit:
    """The limits that a collection's own settings add."""

    def __init__(self, settings: Settings) -> None:
        self._compound = [fields for fields in settings.indexes if len(fields) > 1]
        self._natives: dict[str, FieldType] = {
            field: kinds[0] for field, kinds in native_fields(settings.types).items() if len(kinds) == 1
        }
        # A key that holds a dot, as JSON spells it -> the indexed field that could run through it.
        self._dotted_keys = {
            encode({".".join(parts[start:end]): 0})[1:-2]: field
            for fields in settings.indexes
            for field in fields
            for parts in [field.split(".")]
            for start, end in combinations(range(len(parts) + 1), 2)
            if end - start > 1
        }
        self.needed = bool(self._compound or self._natives or self._dotted_keys)

    def checked(self, doc: bytes) -> bytes:
        for key, field in self._dotted_keys.items():
            if key in doc and paths(field).found(record := decode(doc)) and not _is_nested(record, field):
                raise UnindexableError(
                    f"`{field}` can't be indexed, since a database takes its dot for nesting and the field's "
                    "own name has one; give it a plain name with `rename`, and index that"
                )
        record = decode(doc) if self._natives or self._compound else None
        for field, kind in self._natives.items():
            for value in paths(field).values(record):
                if isinstance(value, str) and native(value, kind) is None:
                    refuse(
                        [field], f"holds `{shortened(value)}`, which a BSON {kind} can't; store it as text"
                    )
        for fields in self._compound:
            if len(lists := paths(*fields).separate_lists(record)) > 1:
                refuse(lists[:1], f"and `{lists[1]}` are both lists, which one index can't cover; split it")
        return doc


def _is_nested(value: Any, field: str) -> bool:
    """Whether a database finds the field, by taking each dot for a level."""
    if is_list(value):
        return any(_is_nested(item, field) for item in value)
    first, _, rest = field.partition(".")
    return is_mapping(value) and first in value and (not rest or _is_nested(value[first], rest))
