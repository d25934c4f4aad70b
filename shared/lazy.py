"""Helpers that put off imports and regex compilation until first use, so that commands start quickly."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, cast


class _LazyPattern:
    """A stand-in for a compiled regex, which compiles the pattern when an attribute is first read."""

    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = (pattern, flags)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(re.compile(*self._arguments), name)
        # Once the attribute is on the instance, later reads of it skip this method.
        setattr(self, name, attribute)
        return attribute


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return a regex that is compiled on first use, since compiling can take a millisecond."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))


def lazy_exports(package: str, modules: dict[str, list[str]]) -> Callable[[str], Any]:
    """Return a `__getattr__` for a package, which imports a public name's module when the name is read.

    `modules` maps each module's path within the package to the names that the package exports from it.
    """

    def load(name: str) -> Any:
        for module, names in modules.items():
            if name in names:
                return getattr(import_module(f".{module}", package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
