"""Compares two versions of a record, field by field."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from ..records.fields import is_list, is_mapping

# The dict keys and list indexes that lead to a value in a record.
KeyPath = tuple[str | int, ...]

# Aligning lists takes quadratic time at worst. Longer ones are compared position by position.
_MAX_ALIGNED_ITEMS = 1000
_to_json = msgspec.json.Encoder(order="sorted").encode


class FieldDelta(Struct):
    """One field's old and new value. `old` is unset if the field was added, and `new` if it was removed."""

    field: str
    old: Any = UNSET
    new: Any = UNSET


def format_key_path(path: KeyPath) -> str:
    """Return the path as text such as `support.chrome[0].version`, quoting keys that would be misread."""
    text = ""
    for key in path:
        if isinstance(key, int):
            text += f"[{key}]"
        elif re.search(r"[.[]|^$", key):
            text += f".{_to_json(key).decode()}"
        else:
            text += f".{key}"
    return text.removeprefix(".")


def is_same_value(old: Any, new: Any) -> bool:
    """Return whether two values are the same in JSON, where 1, 1.0 and true differ, unlike in Python."""
    return old == new and (old is UNSET or isinstance(old, str) or _to_json(old) == _to_json(new))


def diff_fields(old: Any, new: Any, path: KeyPath = ()) -> Iterator[FieldDelta]:
    """Yield a delta for each innermost field that differs. `path` leads to the two values.

    Lists are aligned first, so that an inserted item doesn't make every later item differ.
    """
    if is_same_value(old, new):
        return
    if is_mapping(old) and is_mapping(new):
        for key in sorted(old.keys() | new.keys()):
            yield from diff_fields(old.get(key, UNSET), new.get(key, UNSET), (*path, key))
    elif is_list(old) and is_list(new):
        for old_span, new_span in _differing_spans(old, new):
            for old_index, new_index in zip_longest(old_span, new_span):
                if new_index is None:
                    yield from diff_fields(old[old_index], UNSET, (*path, old_index))
                else:
                    old_item = UNSET if old_index is None else old[old_index]
                    yield from diff_fields(old_item, new[new_index], (*path, new_index))
    else:
        yield FieldDelta(format_key_path(path), old, new)


def _differing_spans(old: list[Any], new: list[Any]) -> list[tuple[range, range]]:
    """Align two lists, and return each stretch that differs as its indexes in `old` and in `new`."""
    if max(len(old), len(new)) > _MAX_ALIGNED_ITEMS:
        return [(range(len(old)), range(len(new)))]
    edits = SequenceMatcher(None, [*map(_to_json, old)], [*map(_to_json, new)]).get_opcodes()
    return [(range(a, b), range(c, d)) for kind, a, b, c, d in edits if kind != "equal"]


def iter_leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield the path and value of each field that holds no further fields. A list counts as one value."""
    if is_mapping(value) and (value or not path):
        for key, item in value.items():
            yield from iter_leaves(item, (*path, key))
    else:
        yield path, value
