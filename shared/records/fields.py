"""A record: a mapping of JSON values."""

from typing import Any, TypeGuard

Record = dict[str, Any]


def is_mapping(value: object) -> TypeGuard[Record]:
    return isinstance(value, dict)


def is_list(value: object) -> TypeGuard[list[Any]]:
    return isinstance(value, list)
