"""How two versions of a record differ, field by field."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from ..records.fields import is_list, is_mapping

KeyPath = tuple[str | int, ...]

# Aligning lists takes quadratic time at worst. Longer ones are compared position by position.
_MAX_ALIGNED_ITEMS = 1000
_to_json = msgspec.json.Encoder(order="sorted").encode


class Delta(Struct):
    """`old` is left out for a field that was added, and `new` for one that was removed."""

    field: str
    old: Any = UNSET
    new: Any = UNSET


def spell(path: KeyPath) -> str:
    """`support.chrome[0].version`, with quotes around a key that would read as something else."""
    parts = [
        f"[{key}]"
        if isinstance(key, int)
        else f".{_to_json(key).decode() if re.search(r'[.[]|^$', key) else key}"
        for key in path
    ]
    return "".join(parts).removeprefix(".")


def same(old: Any, new: Any) -> bool:
    """In Python 1, 1.0 and true are equal; in a record they aren't."""
    return old == new and (old is UNSET or isinstance(old, str) or _to_json(old) == _to_json(new))


def deltas(old: Any, new: Any, path: KeyPath = ()) -> Iterator[Delta]:
    if same(old, new):
        return
    if is_mapping(old) and is_mapping(new):
        for key in sorted(old.keys() | new.keys()):
            yield from deltas(old.get(key, UNSET), new.get(key, UNSET), (*path, key))
    elif is_list(old) and is_list(new):
        for old_span, new_span in _differing_spans(old, new):
            for before, after in zip_longest(old_span, new_span):
                pair = (UNSET if before is None else old[before], UNSET if after is None else new[after])
                yield from deltas(*pair, (*path, int(before or 0) if after is None else after))
    else:
        yield Delta(spell(path), old, new)


def _differing_spans(old: list[Any], new: list[Any]) -> list[tuple[range, range]]:
    if max(len(old), len(new)) > _MAX_ALIGNED_ITEMS:
        return [(range(len(old)), range(len(new)))]
    edits = SequenceMatcher(None, [*map(_to_json, old)], [*map(_to_json, new)]).get_opcodes()
    return [(range(a, b), range(c, d)) for kind, a, b, c, d in edits if kind != "equal"]


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each field that holds no further fields. A list counts as one value."""
    if is_mapping(value) and (value or not path):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    else:
        yield path, value
