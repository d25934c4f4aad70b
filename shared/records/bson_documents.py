"""Converts records and ids to the BSON values that MongoDB holds. Importing this module loads bson."""

from decimal import Decimal
from typing import Any
from uuid import UUID

from bson import Binary, Decimal128, Int64, ObjectId

from .extended_json import convert_wrappers, may_hold_extended_json, parse_wrapper
from .fields import Record
from .native_types import ObjectIdText, parse_native, stored_id_type
from .settings import IdType
from .shapes import DocumentShape, add_id


def _to_bson(value: object) -> object:
    """Return a result of `parse_native` as the class that bson encodes."""
    if isinstance(value, Decimal):
        return Decimal128(value)
    if isinstance(value, UUID):
        return Binary.from_uuid(value)
    return ObjectId(value) if isinstance(value, ObjectIdText) else value


def to_bson_id(entity_id: str, id_type: IdType) -> Any:
    """Return the `_id` of an entity's document. An id that is no canonical `id_type` stays text."""
    if id_type == "string" or stored_id_type(entity_id, id_type) == "string":
        return entity_id
    return _to_bson(parse_native(entity_id, id_type))


def from_bson_id(value: Any) -> str:
    """Return the entity id that a document's `_id` stands for. This reverses `to_bson_id`."""
    if isinstance(value, Int64):
        return str(int(value))
    return str(UUID(bytes=bytes(value)) if isinstance(value, Binary) and len(value) == 16 else value)


def to_bson_document(
    entity_id: str, record: Record, shape: DocumentShape, doc: bytes | None = None
) -> Record:
    """Return the record with its `_id`, and with its Extended JSON and typed fields as BSON values.

    `shape` says whether the collection has Extended JSON (`extended`), and which fields have native types
    (`natives`). `doc` is the record's JSON, if the caller has it. It spares most records a search for
    Extended JSON.
    """
    document = add_id(entity_id, record, shape)
    if shape.extended and (doc is None or may_hold_extended_json(doc)):
        document = convert_wrappers(document, parse_wrapper)
    if shape.natives:
        document = shape.converter(_to_bson)(document)
    document["_id"] = stored_id = to_bson_id(entity_id, shape.id_type)
    # An id that the record gives as a 64-bit integer stays one, though bson would store a small int in 32
    # bits.
    if shape.extended and isinstance(stored_id, int) and record.get("_id") == {"$numberLong": entity_id}:
        document["_id"] = Int64(stored_id)
    return document
