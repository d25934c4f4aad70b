"""A record: a mapping of JSON values."""

from typing import Any, TypeGuard

Record = dict[str, Any]


def is_mapping(value: object) -> TypeGuard[Record]:
    return isinstance(value, dict)


def is_list(value: object) -> TypeGuard[list[Any]]:
    return isinstance(value, list)


def identified(entity_id: str, record: Record) -> Record:
    """The record with `_id` in front, and its own `_id` and `_origin` moved out of the way."""
    if "_id" not in record and "_origin" not in record:
        return {"_id": entity_id, **record}
    document: Record = {"_id": entity_id}
    for key, value in record.items():
        if (key, value) != ("_id", entity_id):
            name = key
            while key in ("_id", "_origin") and name in record:
                name = f"_source{name}"
            document[name] = value
    return document
