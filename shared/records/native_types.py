"""Parses the log's text into native values: dates, decimals, UUIDs, ObjectIds, bytes and typed ids.

JSON has no such types, so the log holds these values as text. A database that has the types gets the parsed
values.
"""

import re
from base64 import b64decode
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Context, DecimalException, Inexact, InvalidOperation, Overflow
from functools import lru_cache
from typing import Any
from uuid import UUID

from .fields import Record, is_list
from .paths import compile_paths
from .settings import FieldType, FieldTypes, IdType, as_type_list

# The types to try, in order, for each dotted field that holds native values.
NativeFields = dict[str, list[FieldType]]
# A function that turns a result of `parse_native` into the form that a caller needs.
Adapter = Callable[[object], object]

NATIVE_TYPES = frozenset(("decimal", "date", "datetime", "uuid", "objectid", "binary"))
ID_TYPE_DESCRIPTIONS: dict[IdType, str] = {
    "string": "text",
    "int": "an integer of 64 bits",
    "uuid": "a UUID",
    "objectid": "an ObjectId (24 hexadecimal digits)",
}

_INT = re.compile(r"[-+]?[0-9]{1,30}")
_OBJECT_ID = re.compile(r"[0-9a-fA-F]{24}")
_UUID = re.compile(r"(?i)(urn:uuid:)?\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?")
_DECIMAL128 = Context(prec=34, Emin=-6143, Emax=6144, clamp=1, traps=[Inexact, InvalidOperation, Overflow])
_MAX_CACHED_TEXTS = 4000
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class ObjectIdText(str):
    """The text of a valid ObjectId.

    It stands in for the real class, so that checking an id needn't load bson.
    """


_ID_CLASSES: dict[FieldType, Callable[[str], object]] = {"int": int, "uuid": UUID, "objectid": ObjectIdText}


def is_object_id_class(cls: type) -> bool:
    """Return whether the class is bson's ObjectId or a subclass, such as an ODM's, without loading bson."""
    return any(base.__module__ == "bson.objectid" for base in cls.__mro__)


def normalise_id(text: str, id_type: IdType) -> str | None:
    """Return the one spelling that the log uses for this id, or None if the text is no value of the type."""
    if id_type == "string":
        return text
    text = text.strip()
    if id_type == "int":
        if not _INT.fullmatch(text):
            return None
        number = int(text)
        return str(number) if -(2**63) <= number < 2**63 else None
    if id_type == "uuid":
        return str(UUID(text.lower())) if _UUID.fullmatch(text) else None
    return text.lower() if _OBJECT_ID.fullmatch(text) else None


def stored_id_type(entity_id: str, id_type: IdType) -> IdType:
    """Return the type in which a database keeps this id: `id_type` if the id is spelled as one, else text.

    An entity that is held or kept can be older than its collection's `id_type`.
    """
    return id_type if normalise_id(entity_id, id_type) == entity_id else "string"


def decode_base64(text: str) -> bytes:
    """Decode base64 in either alphabet, with or without padding and line breaks, or raise ValueError."""
    bare = "".join(text.split()).rstrip("=")
    return b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)


def native_fields_of(types: FieldTypes) -> NativeFields:
    """Return the fields of a `types` setting that allow a native type, each with all of its types."""
    declared: NativeFields = {field: as_type_list(field_type) for field, field_type in types.items()}
    return {field: allowed for field, allowed in declared.items() if NATIVE_TYPES.intersection(allowed)}


def parse_native(text: str, field_type: FieldType) -> object | None:
    """Return the native value or the int that `text` stands for, or None if BSON can't hold it as that type.

    The types `string`, `float` and `bool` always give None. A date gives a datetime in UTC.
    """
    if field_type == "int" or field_type == "uuid" or field_type == "objectid":
        normalised = normalise_id(text, field_type)
        return normalised and _ID_CLASSES[field_type](normalised)
    try:
        if field_type == "binary":
            return decode_base64(text)
        if field_type == "decimal":
            number = _DECIMAL128.create_decimal(text)
            return number if number.is_finite() else None
        if field_type in ("date", "datetime") and _ISO_DAY.match(text):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (DecimalException, ValueError, OverflowError):
        pass
    return None


def make_record_converter(fields: NativeFields, adapt: Adapter) -> Callable[[Record], Record]:
    """Return a function that copies a record with the text in `fields` parsed into native values.

    Text that doesn't parse stays text, since a held entity can be older than its field's type.
    """
    steps = [(compile_paths(name).transform, make_converter(types, adapt)) for name, types in fields.items()]

    def convert_record(record: Record) -> Record:
        for transform, convert in steps:
            record = transform(record, convert)
        return record

    return convert_record


def make_converter(field_types: list[FieldType], adapt: Adapter) -> Callable[[Any], Any]:
    """Return a function that parses a text, or each text in a list, as the first of the types that fits.

    `adapt` is applied to each parsed value, and anything else stays as it is. The function caches its
    results, since values such as dates repeat, unless they may be binary and so large.
    """

    @lru_cache(0 if "binary" in field_types else _MAX_CACHED_TEXTS)
    def from_text(text: str) -> object:
        for field_type in field_types:
            value = parse_native(text, field_type)
            if value is not None:
                return adapt(value)
        return text

    def convert(value: Any) -> Any:
        if isinstance(value, str):
            return from_text(value)
        return [*map(convert, value)] if is_list(value) else value

    return convert
