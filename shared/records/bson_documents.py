"""A record as MongoDB holds it. Importing this loads bson."""

from decimal import Decimal
from typing import Any
from uuid import UUID

from bson import Binary, Decimal128, Int64, ObjectId

from .extended import converted, may_be_extended, parsed
from .fields import Record
from .ids import stored_type
from .natives import ObjectIdText, native
from .settings import IdType
from .shapes import Shape, identified


def _wrapped(value: object) -> object:
    if isinstance(value, Decimal):
        return Decimal128(value)
    if isinstance(value, UUID):
        return Binary.from_uuid(value)
    return ObjectId(value) if isinstance(value, ObjectIdText) else value


def bson_id(entity_id: str, id_type: IdType) -> Any:
    if id_type == "string" or stored_type(entity_id, id_type) == "string":
        return entity_id
    return _wrapped(native(entity_id, id_type))


def id_text(value: Any) -> str:
    """The reverse of `bson_id`."""
    if isinstance(value, Int64):
        return str(int(value))
    return str(UUID(bytes=bytes(value)) if isinstance(value, Binary) and len(value) == 16 else value)


def bson_document(entity_id: str, record: Record, shape: Shape, doc: bytes | None = None) -> Record:
    """`doc` is the record's JSON, which spares most records a search for Extended JSON."""
    document = identified(entity_id, record, shape)
    if shape.extended and (doc is None or may_be_extended(doc)):
        document = converted(document, parsed)
    if shape.natives:
        document = shape.converter(_wrapped)(document)
    document["_id"] = key = bson_id(entity_id, shape.id_type)
    if shape.extended and isinstance(key, int) and record.get("_id") == {"$numberLong": entity_id}:
        document["_id"] = Int64(key)
    return document
