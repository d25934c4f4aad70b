"""Checks that a database can store a record under its collection's types and indexes."""

from itertools import combinations
from typing import Any

from ..errors import UnstorableError
from ..text import shorten
from .extended_json import to_plain_json
from .fields import is_list, is_mapping
from .geometry import find_geometry_error
from .native_types import parse_native, select_native_fields
from .paths import compile_paths
from .settings import FieldType, Settings
from .storable import decode, encode, refuse_field

# A MongoDB text index is told to read a document's language from this field. By default it reads
# `language`, and refuses a document whose language it doesn't know.
LANGUAGE_FIELD = "_tagledger_language"


class UnindexableError(UnstorableError):
    """An indexed field runs through a key that contains a dot, where a database's index can't find it."""


class CollectionConstraints:
    """Checks records against the limits that their collection's types and indexes add.

    The limits that apply to every record are in `storable`.
    """

    def __init__(self, settings: Settings) -> None:
        indexes = settings.all_indexes
        self._compound_indexes = [index.paths for index in indexes if len(index.paths) > 1 and not index.type]
        self._geo_fields = [field for index in indexes if index.type == "2dsphere" for field in index.paths]
        self._has_text_index = any(index.type == "text" for index in indexes)
        # Only a field with a single type has to parse as that type.
        self._native_types: dict[str, FieldType] = {
            field: types[0]
            for field, types in select_native_fields(settings.types).items()
            if len(types) == 1
        }
        # Each key with a dot that an indexed field could run through, as JSON spells it, with that field.
        # For the field `a.b.c`, the keys are `"a.b":`, `"b.c":` and `"a.b.c":`.
        self._dotted_keys = {
            encode({".".join(parts[start:end]): 0})[1:-2]: field
            for index in indexes
            for field in index.paths
            for parts in [field.split(".")]
            for start, end in combinations(range(len(parts) + 1), 2)
            if end - start > 1
        }
        self._needs_decoding = bool(self._compound_indexes or self._native_types or self._geo_fields)
        # If this is false, every record passes, and callers can skip the check.
        self.has_checks = self._needs_decoding or self._has_text_index or bool(self._dotted_keys)

    def check(self, doc: bytes) -> bytes:
        """Return the record's JSON unchanged, or raise UnstorableError naming the field at fault."""
        for key, field in self._dotted_keys.items():
            if key not in doc:
                continue
            record = decode(doc)
            if compile_paths(field).find(record) and not _is_nested(record, field):
                raise UnindexableError(
                    f"`{field}` can't be indexed, since a database takes its dot for nesting and the field's "
                    "own name has one; give it a plain name with `rename`, and index that"
                )
        if self._has_text_index and b'"%s":' % LANGUAGE_FIELD.encode() in doc:
            refuse_field([LANGUAGE_FIELD], "has a name that the text index reserves; `rename` it")
        if not self._needs_decoding:
            return doc
        record = decode(doc)
        for field in self._geo_fields:
            for value in compile_paths(field).find(record):
                if error := find_geometry_error(to_plain_json(value)):
                    cause = f"{error}, so its 2dsphere index can't take it; mend it, or make it null"
                    refuse_field([field], cause)
        for field, field_type in self._native_types.items():
            for value in compile_paths(field).find_flattened(record):
                if isinstance(value, str) and parse_native(value, field_type) is None:
                    cause = f"holds `{shorten(value)}`, which a BSON {field_type} can't; store it as text"
                    refuse_field([field], cause)
        for fields in self._compound_indexes:
            lists = compile_paths(*fields).find_parallel_lists(record)
            if len(lists) > 1:
                cause = f"and `{lists[1]}` are both lists, which one index can't cover; split it"
                refuse_field(lists[:1], cause)
        return doc


def _is_nested(value: Any, field: str) -> bool:
    """Return whether a database finds the field in the value, where each dot means a level of nesting."""
    if is_list(value):
        return any(_is_nested(item, field) for item in value)
    first, _, rest = field.partition(".")
    return is_mapping(value) and first in value and (not rest or _is_nested(value[first], rest))
