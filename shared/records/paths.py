"""Dotted fields. This is the only place that knows how they find their way through a record."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import eq
from typing import Any

from .fields import Record, is_list, is_mapping

ANY = "*"

_SEPARATORS = re.compile(r"[-_.\s]")
_MOST_REMEMBERED_KEYS = 10_000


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
        self._wild = any(ANY in text.split(".") for text in self._ends)
        # For keys that hold dots themselves, as in a properties file.
        starred = (text.split(".") for text in self._ends if ANY in text.split("."))
        patterns = (
            r"\.".join(".+" if part == ANY else re.escape(part) for part in parts) for parts in starred
        )
        self._starred = re.compile("|".join(patterns), re.DOTALL) if self._wild else None
        self._by_sound = {_sound(name): name for name in self._named}
        # Keys that lead to no respelling: those where a path just ends, and others as they are met.
        self._harmless = self._ends.keys() - self._rests.keys()

    @cached_property
    def _below_named(self) -> dict[str, "Paths"]:
        return {key: paths(*rests, *self._rests.get(ANY, ())) for key, rests in self._rests.items()}

    @cached_property
    def _in_items(self) -> "Paths":
        return paths(*dict.fromkeys([*self._ends, *self._rests[ANY]])) if ANY in self._rests else self

    @cached_property
    def _in_items_alone(self) -> "Paths":
        """For keeping fields, where a `*` that also stood for each item's keys would keep too much."""
        others = [text for text in self._ends if not text.startswith(f"{ANY}.")]
        return paths(*others, *self._rests[ANY]) if ANY in self._rests else self

    def _ends_at(self, key: str) -> bool:
        if self._ends_anywhere or key in self._ends:
            return True
        return self._starred is not None and "." in str(key) and self._starred.fullmatch(key) is not None

    def _below(self, key: str) -> "Paths | None":
        return self._below_named.get(key) or self._below_named.get(ANY)

    def _steps_in(self, keys: Iterable[str]) -> "list[tuple[str, Paths | None]]":
        """Those at which a path ends or goes on, each with what is left of the paths below it."""
        return [
            (key, None if ends else self._below(key))
            for key in keys
            if (ends := self._ends_at(key)) or self._below(key)
        ]

    @cached_property
    def _named_steps(self) -> "list[tuple[str, Paths | None]]":
        return self._steps_in(self._named)

    def edited(self, value: Any, edit: Callable[[Any], Any]) -> Any:
        """A copy with `edit` applied to each value that a path names."""
        if is_mapping(value):
            copy = dict(value)
            for key, below in self._steps_in(value) if self._wild else self._named_steps:
                if key in value:
                    copy[key] = below.edited(value[key], edit) if below else edit(value[key])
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
            return value if self._ends_anywhere else [*map(self._in_items_alone.only, filter(_nests, value))]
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
        for key, below in self._steps_in(value) if self._wild else self._named_steps:
            if not below:
                kept.pop(key, None)
            elif key in value:
                kept[key] = below.without(value[key])
        return kept

    def is_plain(self, record: Record) -> bool:
        """A quick way to know that `respelled` would find nothing."""
        return self._harmless.issuperset(record)

    def respelled(self, value: Any, above: str = "", *, strayed: bool = False) -> Iterator[tuple[str, bool]]:
        """The fields that a path would name, but for letter case or separators: `Password`, `pass_word`.

        Each comes with whether the path's own spelling stands beside it.
        """
        if is_list(value):
            for item in filter(_nests, value):
                yield from self._in_items.respelled(item, above, strayed=strayed)
        elif is_mapping(value):
            for key in [key for key in value if key not in self._harmless or (strayed and key in self._ends)]:
                yield from self._respelled_at(value, key, above, strayed)

    def _respelled_at(
        self, mapping: Record, key: str, above: str, strayed: bool
    ) -> Iterator[tuple[str, bool]]:
        name = key if key in self._named else self._by_sound.get(_sound(key), key if self._wild else None)
        if name is None:
            if len(self._harmless) < _MOST_REMEMBERED_KEYS:
                self._harmless.add(key)
        elif self._ends_at(name):
            if strayed or name != key:
                yield above + key, name != key and name in mapping
        elif below := self._below(name):
            yield from below.respelled(mapping[key], f"{above}{key}.", strayed=strayed or name != key)

    def separate_lists(self, value: Any) -> list[str]:
        """The lists that the paths run into. Paths through one list count once."""
        if is_list(value):
            return max([list[str](), *map(self._in_items.separate_lists, value)], key=len)
        lists: list[str] = []
        keys = (value if self._wild else filter(value.__contains__, self._named)) if is_mapping(value) else ()
        for key in keys:
            inner = below.separate_lists(value[key]) if (below := self._below(key)) else []
            lists += [f"{key}.{name}" for name in inner] or ([key] if is_list(value[key]) else [])
        return lists


def assigned(value: Any, dotted: str, new: Any) -> Any:
    """A copy with the field set, and any mappings on the way made. TypeError if a scalar is there."""
    if is_list(value):
        return [assigned(item, dotted.removeprefix(f"{ANY}."), new) for item in value]
    if not is_mapping(mapping := Record() if value is None else value):
        raise TypeError
    first, rest = _first_step(mapping, dotted)
    keys = mapping if first == ANY else [first]
    return mapping | {key: assigned(mapping.get(key), rest, new) if rest else new for key in keys}


def each_at(value: Any, dotted: str) -> Iterator[Any]:
    """The field of every mapping on the way, with None for each that lacks it."""
    if is_list(value):
        for item in value:
            yield from each_at(item, dotted.removeprefix(f"{ANY}."))
    elif is_mapping(value):
        first, rest = _first_step(value, dotted)
        for item in value.values() if first == ANY else [value.get(first)]:
            yield from each_at(item, rest) if rest else [item]
    else:
        yield None


def _first_step(mapping: Record, dotted: str) -> tuple[str, str]:
    first, _, rest = (dotted, "", "") if dotted in mapping else dotted.partition(".")
    return first, rest


def split_at_difference(first: str, second: str) -> tuple[str, str, str]:
    """The levels that two fields share, and what is left of each."""
    parts, others = first.split("."), second.split(".")
    shared = len([*takewhile(bool, map(eq, parts[:-1], others[:-1]))])
    return ".".join(parts[:shared]), ".".join(parts[shared:]), ".".join(others[shared:])


def is_within(field: str, outer: str) -> bool:
    """Whether it is that field, or one below it."""
    return f"{field}.".startswith(f"{outer}.")


def is_respelling(first: str, second: str) -> bool:
    return _sound(first) == _sound(second)


def _sound(name: object) -> str:
    return _SEPARATORS.sub("", str(name)).casefold()


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list)
