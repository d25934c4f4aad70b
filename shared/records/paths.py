"""Dotted fields. This is the only place that knows how they find their way through a record."""

from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any

from .fields import Record, is_list, is_mapping

ANY = "*"


@lru_cache(4096)
def paths(*dotted: str) -> "Paths":
    return Paths(dotted)


class Paths:
    """One or more dotted fields.

    They reach through lists, `*` stands for every key or item, and a key can itself hold dots. No method
    changes the value that it is given, because YAML aliases share values between records.
    """

    def __init__(self, dotted: Iterable[str]) -> None:
        self._ends = dict.fromkeys(dotted)
        self._ends_anywhere = ANY in self._ends
        # Key -> what is left of the paths below it.
        self._rests: dict[str, list[str]] = {}
        for text in self._ends:
            for dot in (index for index, character in enumerate(text) if character == "."):
                self._rests.setdefault(text[:dot], []).append(text[dot + 1 :])
        self._named = [*(self._ends | self._rests)]
        self._wild = ANY in self._named

    @cached_property
    def _below_named(self) -> dict[str, "Paths"]:
        return {key: paths(*rests, *self._rests.get(ANY, ())) for key, rests in self._rests.items()}

    @cached_property
    def _in_items(self) -> "Paths":
        return paths(*dict.fromkeys([*self._ends, *self._rests[ANY]])) if ANY in self._rests else self

    def _keys(self, mapping: Record) -> Iterable[str]:
        """The keys at which a path ends or goes on."""
        return mapping if self._wild else [key for key in self._named if key in mapping]

    def _ends_at(self, key: str) -> bool:
        return self._ends_anywhere or key in self._ends

    def _below(self, key: str) -> "Paths | None":
        return self._below_named.get(key) or self._below_named.get(ANY)

    def edited(self, value: Any, edit: Callable[[Any], Any]) -> Any:
        """A copy with `edit` applied to each value that a path names."""
        if is_mapping(value):
            copy = dict(value)
            for key in self._keys(value):
                if self._ends_at(key):
                    copy[key] = edit(value[key])
                elif below := self._below(key):
                    copy[key] = below.edited(value[key], edit)
            return copy
        if is_list(value):
            return [
                edit(item) if self._ends_anywhere and not _nests(item) else self._in_items.edited(item, edit)
                for item in value
            ]
        return value

    def found(self, value: Any) -> list[Any]:
        """Each value that a path names, as it stands."""
        found: list[Any] = []
        self.edited(value, found.append)
        return found

    def values(self, value: Any) -> list[Any]:
        """The same, with lists flattened."""
        return [item for leaf in self.found(value) for item in (leaf if is_list(leaf) else [leaf])]

    def only(self, value: Any) -> Any:
        """The named values, with the mappings and lists that lead to them."""
        if is_list(value):
            return value if self._ends_anywhere else [*map(self._in_items.only, filter(_nests, value))]
        kept: Record = {}
        for key, item in value.items():
            if self._ends_at(key):
                kept[key] = item
            elif _nests(item) and (below := self._below(key)):
                kept[key] = below.only(item)
        return kept

    def without(self, value: Any) -> Any:
        if is_list(value):
            return [] if self._ends_anywhere else [*map(self._in_items.without, value)]
        if not is_mapping(value):
            return value
        kept = dict(value)
        for key in self._keys(value):
            if self._ends_at(key):
                del kept[key]
            elif below := self._below(key):
                kept[key] = below.without(value[key])
        return kept

    def separate_lists(self, value: Any) -> list[str]:
        """The lists that the paths run into. Paths through one list count once."""
        if is_list(value):
            return max([list[str](), *map(self._in_items.separate_lists, value)], key=len)
        lists: list[str] = []
        for key in self._keys(value) if is_mapping(value) else ():
            inner = below.separate_lists(value[key]) if (below := self._below(key)) else []
            lists += [f"{key}.{name}" for name in inner] or ([key] if is_list(value[key]) else [])
        return lists


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list)
