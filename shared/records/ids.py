"""Ids that a database keeps as integers, UUIDs or ObjectIds. In the log each is text, with one spelling."""

import re
from uuid import UUID

from .settings import IdType

_INT = re.compile(r"[-+]?[0-9]{1,30}")
_OBJECT_ID = re.compile(r"[0-9a-fA-F]{24}")
_UUID = re.compile(r"(?i)(urn:uuid:)?\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?")

DESCRIPTIONS: dict[IdType, str] = {
    "string": "text",
    "int": "an integer of 64 bits",
    "uuid": "a UUID",
    "objectid": "an ObjectId (24 hexadecimal digits)",
}


def spelled_as(text: str, id_type: IdType) -> str | None:
    """The log's spelling, or None if the text is no value of that type."""
    if id_type == "string":
        return text
    text = text.strip()
    if id_type == "int":
        return str(number) if _INT.fullmatch(text) and -(2**63) <= (number := int(text)) < 2**63 else None
    if id_type == "uuid":
        return str(UUID(text.lower())) if _UUID.fullmatch(text) else None
    return text.lower() if _OBJECT_ID.fullmatch(text) else None


def stored_type(entity_id: str, id_type: IdType) -> IdType:
    """An entity that is held or kept can be older than its collection's `id_type`. Its id stays text."""
    return id_type if spelled_as(entity_id, id_type) == entity_id else "string"
