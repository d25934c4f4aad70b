"""Describes how a collection's records become documents: their `_id`, and their typed fields."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial

from msgspec import Struct

from .extended_json import to_plain_json
from .fields import Record
from .native_types import NATIVE_TYPES, NativeFields, make_record_converter, native_fields_of, normalise_id
from .settings import IdType, Settings


class DocumentShape(Struct, frozen=True, dict=True):
    """The conversions that turn one collection's records into documents.

    A checkpoint stores this as part of `UniqueIndexes.rules`, so the fields' names are stored keys.
    """

    # The fields whose text becomes native values.
    natives: NativeFields = {}
    id_type: IdType = "string"
    # Whether Extended JSON wrappers stand for BSON values.
    extended: bool = False

    @cached_property
    def converter(self) -> Callable[[Callable[[object], object]], Callable[[Record], Record]]:
        """A cached function that takes `adapt`, and returns a converter of records.

        The converter copies a record, with the text in `natives` parsed into native values. Each of those
        goes through the function `adapt`, which gives it the form that the caller needs.
        """
        return cache(partial(make_record_converter, self.natives))


def build_document_shape(name: str, collections: Mapping[str, Settings]) -> DocumentShape:
    """Return the shape of the named collection. A reference field takes the type of its target's ids."""
    settings = collections.get(name, Settings())
    natives: NativeFields = {
        field: [field_type for field_type in field_types if field_type in NATIVE_TYPES]
        for field, field_types in native_fields_of(settings.types).items()
    }
    for field, target in settings.references.items():
        if target in collections and collections[target].id_type != "string":
            natives[field] = [collections[target].id_type]
    return DocumentShape(natives, settings.id_type, settings.extended_json)


def add_id(entity_id: str, record: Record, shape: DocumentShape) -> Record:
    """Return a copy of the record with `_id` as its first field.

    The record's own `_id` is dropped if it equals the id. Otherwise it gets the prefix `_source`, as does the
    record's own `_origin`, repeatedly until the name is free.
    """
    if "_id" not in record and "_origin" not in record:
        return {"_id": entity_id, **record}
    document: Record = {"_id": entity_id}
    for key, value in record.items():
        if key != "_id" or not _is_the_id(value, entity_id, shape):
            name = key
            while key in ("_id", "_origin") and name in record:
                name = f"_source{name}"
            document[name] = value
    return document


def _is_the_id(value: object, entity_id: str, shape: DocumentShape) -> bool:
    """Return whether a record's own `_id` value means the same as the entity's id."""
    if shape.id_type == "string":
        return value == entity_id
    return normalise_id(str(to_plain_json(value) if shape.extended else value), shape.id_type) == entity_id


def document_field_names(names: frozenset[str]) -> frozenset[str]:
    """Return every top-level name that documents can have, given the names that their records can have."""
    stored = {*names, "_id", "_origin"}
    for name in ("_id", "_origin"):
        while name in names:
            name = f"_source{name}"
            stored.add(name)
    return frozenset(stored)
