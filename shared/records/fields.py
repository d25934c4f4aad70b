"""Dotted fields of a record. A key that itself holds dots is found by its exact name first."""

from collections.abc import Callable
from typing import Any, TypeGuard

Record = dict[str, Any]


def is_mapping(value: object) -> TypeGuard[Record]:
    return isinstance(value, dict)


def is_list(value: object) -> TypeGuard[list[Any]]:
    return isinstance(value, list)


def edited(value: Any, field: str, edit: Callable[[Any], Any]) -> Any:
    """A copy with `edit` applied at `field`, through lists; `*` stands for every key.

    The original stays as it is, because YAML aliases share values between records.
    """
    if is_list(value):
        return [edited(item, field, edit) for item in value]
    if not is_mapping(value):
        return value
    if field in value:
        return {**value, field: edit(value[field])}
    first, _, rest = field.partition(".")
    if first == "*":
        return {key: edited(item, rest, edit) if rest else edit(item) for key, item in value.items()}
    if rest and first in value:
        return {**value, first: edited(value[first], rest, edit)}
    return value


def found_at(value: Any, field: str) -> list[Any]:
    """Every value at `field`, as it stands."""
    found: list[Any] = []
    edited(value, field, found.append)
    return found


def values_at(value: Any, field: str) -> list[Any]:
    """Every value at `field`, with lists flattened."""
    return [item for leaf in found_at(value, field) for item in (leaf if is_list(leaf) else [leaf])]


def _below(fields: list[str], key: str) -> list[str]:
    return [field[len(key) + 1 :] for field in fields if field.startswith(f"{key}.")]


def only(value: Any, fields: list[str]) -> Any:
    if is_list(value):
        return [only(item, fields) for item in value if isinstance(item, dict | list)]
    kept: Record = {}
    for key, item in value.items():
        if key in fields:
            kept[key] = item
        elif (is_mapping(item) or is_list(item)) and (inner := _below(fields, key)):
            kept[key] = only(item, inner)
    return kept


def without(value: Any, fields: list[str]) -> Any:
    if is_list(value):
        return [without(item, fields) for item in value]
    if not fields or not is_mapping(value):
        return value
    return {
        key: without(item, _below(fields, key)) if is_mapping(item) or is_list(item) else item
        for key, item in value.items()
        if key not in fields
    }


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
