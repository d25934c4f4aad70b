"""Whether a record fits its collection's types and indexes."""

from itertools import combinations
from typing import Any

from ..errors import UnstorableError
from ..text import shortened
from .extended import as_plain
from .fields import is_list, is_mapping
from .geometry import geometry_flaw
from .natives import native, native_fields
from .paths import paths
from .settings import FieldType, Settings
from .storable import decode, encode, refuse

# A text index would otherwise refuse a document whose `language` it doesn't know.
LANGUAGE_FIELD = "_tagledger_language"


class UnindexableError(UnstorableError):
    pass


class Fit:
    """The limits that a collection's own settings add."""

    def __init__(self, settings: Settings) -> None:
        indexes = settings.all_indexes
        self._compound = [index.paths for index in indexes if len(index.paths) > 1 and not index.type]
        self._places = [field for index in indexes if index.type == "2dsphere" for field in index.paths]
        self._has_text = any(index.type == "text" for index in indexes)
        self._natives: dict[str, FieldType] = {
            field: kinds[0] for field, kinds in native_fields(settings.types).items() if len(kinds) == 1
        }
        # A key that holds a dot, as JSON spells it -> the indexed field that could run through it.
        self._dotted_keys = {
            encode({".".join(parts[start:end]): 0})[1:-2]: field
            for index in indexes
            for field in index.paths
            for parts in [field.split(".")]
            for start, end in combinations(range(len(parts) + 1), 2)
            if end - start > 1
        }
        self._decodes = bool(self._compound or self._natives or self._places)
        self.needed = self._decodes or self._has_text or bool(self._dotted_keys)

    def checked(self, doc: bytes) -> bytes:
        for key, field in self._dotted_keys.items():
            if key in doc and paths(field).found(record := decode(doc)) and not _is_nested(record, field):
                raise UnindexableError(
                    f"`{field}` can't be indexed, since a database takes its dot for nesting and the field's "
                    "own name has one; give it a plain name with `rename`, and index that"
                )
        if self._has_text and b'"%s":' % LANGUAGE_FIELD.encode() in doc:
            refuse([LANGUAGE_FIELD], "has a name that the text index reserves; `rename` it")
        record = decode(doc) if self._decodes else None
        for field in self._places:
            for value in paths(field).found(record):
                if flaw := geometry_flaw(as_plain(value)):
                    refuse([field], f"{flaw}, so its 2dsphere index can't take it; mend it, or make it null")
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
