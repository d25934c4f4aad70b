"""Importing users' `module:name` hooks, afresh when their code has changed."""

import hashlib
import importlib
import sys
from collections.abc import Collection, Generator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ...shared.errors import UsageError
from ...shared.memory import Process
from ...shared.text import did_you_mean
from ..digest import READING_RULES, digest_of
from .failures import describe
from .sources import Source, sources_of

# The code behind each module or package, as this process imported it.
_imported: dict[str, Source] = {}
_folders_on_path: set[str] = set()


class Hook(NamedTuple):
    target: Any
    # Covers its module, and all that it imports beyond Python and tagledger.
    fingerprint: str


def load_hook(spec: str, folder: Path) -> Hook:
    module_name, _, name = spec.partition(":")
    Process.ran_hooks = True
    sys.path[:] = [entry for entry in sys.path if entry not in _folders_on_path]
    importlib.invalidate_caches()
    beside, installed = sources_of(module_name, folder)
    _forget_if_changed(beside, installed)
    with _found_beside(folder, {name.partition(".")[0] for name in beside}):
        search_path = list(sys.path)
        module = _import(module_name, spec, folder)
        if sys.path != search_path:  # The hook has said where more of its code is.
            installed = sources_of(module_name, folder).installed
            _imported.update(installed)
    if not hasattr(module, name):
        raise UsageError(f"The hook `{spec}` doesn't exist in its module.{did_you_mean(name, dir(module))}")
    if not callable(target := getattr(module, name)):
        raise UsageError(f"The hook `{spec}` is not a function or class. Name one that is.")
    digests = (source.digest for _, source in sorted((beside | installed).items()))
    return Hook(target, hashlib.sha256(b"".join(digests)).hexdigest())


def load_handler(spec: str, folder: Path) -> Hook:
    hook = load_hook(spec, folder)
    if any(test(hook.target) for test in (iscoroutinefunction, isgeneratorfunction, isasyncgenfunction)):
        raise UsageError(f"The handler `{spec}` is async or a generator. Make it a plain function.")
    return Hook(hook.target, digest_of(READING_RULES, spec, hook.fingerprint))


def _forget_if_changed(beside: dict[str, Source], installed: dict[str, Source]) -> None:
    """For a program that extracts more than once."""
    sources = beside | installed
    if changed := {name for name, source in sources.items() if _imported.get(name, source) != source}:
        # Whatever has imported from a changed package has to go with it.
        stale = changed & installed.keys()
        while users := {name for name in installed.keys() - stale if installed[name].imports & stale}:
            stale |= users
        for name in _modules_of(stale):
            del sys.modules[name]
        for name in beside.keys() & _imported.keys():
            if getattr(sys.modules.get(name), "__file__", None) == _imported[name].path:
                del sys.modules[name]
    _imported.update(sources)


def _modules_of(packages: Collection[str]) -> list[str]:
    return [name for name in sys.modules if name.partition(".")[0] in packages]


@contextmanager
def _found_beside(folder: Path, names: set[str]) -> Generator[None]:
    """The hook gets its own `git.py` or `csv.py`, and everybody else the library of that name."""
    others = [entry for entry in sys.path if Path(entry).absolute() != folder]
    clashing = {
        name
        for name in names
        if name in sys.stdlib_module_names or _is_module(PathFinder.find_spec(name, others))
    }

    class Finder:
        @staticmethod
        def find_spec(
            name: str, path: Sequence[str] | None, target: ModuleType | None = None
        ) -> ModuleSpec | None:
            return PathFinder.find_spec(name, [str(folder)]) if name in clashing else None

    if str(folder) not in sys.path:  # Last, so that no file of the user's stands in for a library.
        _folders_on_path.add(str(folder))
        sys.path.append(str(folder))
    displaced = {name: sys.modules.pop(name) for name in _modules_of(clashing)}
    sys.meta_path.insert(0, Finder)
    try:
        yield
    finally:
        sys.meta_path.remove(Finder)
        for name in _modules_of(clashing):
            del sys.modules[name]
        sys.modules.update(displaced)


def _is_module(spec: ModuleSpec | None) -> bool:
    """A bare folder of that name doesn't count."""
    return bool(spec and spec.origin)


def _import(module_name: str, spec: str, folder: Path) -> object:
    # A cached .pyc would hide an edit made within the same second.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(module_name)
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise UsageError(
                f"The hook `{spec}` has no module `{module_name}`. Put it in {folder}, or install it."
            ) from None
        failure = ": ".join(filter(None, describe(error)))
        raise UsageError(f"Importing the hook `{spec}` {failure}. Mend the module.") from None
    finally:
        sys.dont_write_bytecode = previous
