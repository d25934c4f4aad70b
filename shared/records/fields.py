"""Defines `Record`, a dict of JSON values, and type guards for the containers in a record."""

from typing import Any, TypeGuard

Record = dict[str, Any]


def is_mapping(value: object) -> TypeGuard[Record]:
    """Return whether the value is a dict.

    Unlike `isinstance`, this tells the type checker what the dict holds.
    """
    return isinstance(value, dict)


def is_list(value: object) -> TypeGuard[list[Any]]:
    """Return whether the value is a list.

    Unlike `isinstance`, this tells the type checker what the list holds.
    """
    return isinstance(value, list)
