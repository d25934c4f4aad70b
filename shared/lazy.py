"""What is loaded on first use, so that each command pays only for what it needs."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = (pattern, flags)

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(*self._arguments), name))
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Compiling one takes up to a millisecond."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))


def lazy_names(package: str, modules: dict[str, list[str]]) -> Callable[[str], Any]:
    """The package's `__getattr__`. `modules` maps each module to the names that it gives."""

    def load(name: str) -> Any:
        for module, names in modules.items():
            if name in names:
                return getattr(import_module(f".{module}", package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
