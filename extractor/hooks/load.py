"""Imports the hooks that a config names as `module:name`, and imports them again when their code changes."""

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
from ...shared.memory import ProcessState
from ...shared.text import did_you_mean
from ..digest import EXTRACTION_RULES_VERSION, digest_of
from .dependencies import Dependency, find_dependencies
from .failures import describe_exception

# This records the state of each module or package at the time that this process imported it.
_imported: dict[str, Dependency] = {}
# These are the configs' folders that were put on `sys.path`. Loading a hook first takes them off again.
_added_to_sys_path: set[str] = set()


class Hook(NamedTuple):
    """A user's function or class, with a fingerprint that changes when its code is edited."""

    target: Any
    # The fingerprint covers the hook's module, and all that it imports other than Python and tagledger.
    fingerprint: str


def load_hook(spec: str, folder: Path) -> Hook:
    """Import the hook that `spec` names as `module:name`, from the config's folder or an installed package.

    Raise UsageError if the module can't be imported, or has nothing callable under that name.
    """
    module_name, _, name = spec.partition(":")
    ProcessState.ran_hooks = True
    sys.path[:] = [entry for entry in sys.path if entry not in _added_to_sys_path]
    importlib.invalidate_caches()
    local, installed = find_dependencies(module_name, folder)
    _unload_changed(local, installed)
    with _prefer_local_modules(folder, {name.partition(".")[0] for name in local}):
        search_path = list(sys.path)
        module = _import_hook_module(module_name, spec, folder)
        if sys.path != search_path:  # The module extended `sys.path`, so more of its imports can be found.
            installed = find_dependencies(module_name, folder).installed
            _imported.update(installed)
    if not hasattr(module, name):
        raise UsageError(f"The hook `{spec}` doesn't exist in its module.{did_you_mean(name, dir(module))}")
    target = getattr(module, name)
    if not callable(target):
        raise UsageError(f"The hook `{spec}` is not a function or class. Name one that is.")
    digests = (dependency.digest for _, dependency in sorted((local | installed).items()))
    return Hook(target, hashlib.sha256(b"".join(digests)).hexdigest())


def load_handler(spec: str, folder: Path) -> Hook:
    """Import a source's handler, which must be neither async nor a generator.

    The fingerprint also covers the handler's name and the version of tagledger's reading rules.
    """
    hook = load_hook(spec, folder)
    if any(test(hook.target) for test in (iscoroutinefunction, isgeneratorfunction, isasyncgenfunction)):
        raise UsageError(f"The handler `{spec}` is async or a generator. Make it a plain function.")
    return Hook(hook.target, digest_of(EXTRACTION_RULES_VERSION, spec, hook.fingerprint))


def _unload_changed(local: dict[str, Dependency], installed: dict[str, Dependency]) -> None:
    """Remove outdated modules from `sys.modules`, so that the next import runs their current code.

    This matters to a program that extracts more than once. If any dependency changed, the hook's local
    modules are unloaded, and so are the installed packages that changed.
    """
    dependencies = local | installed
    if changed := {name for name, current in dependencies.items() if _imported.get(name, current) != current}:
        # A package that imports a changed package must be unloaded too.
        stale = changed & installed.keys()
        while dependents := {name for name in installed.keys() - stale if installed[name].imports & stale}:
            stale |= dependents
        for name in _loaded_modules_of(stale):
            del sys.modules[name]
        for name in local.keys() & _imported.keys():
            if getattr(sys.modules.get(name), "__file__", None) == _imported[name].path:
                del sys.modules[name]
    _imported.update(dependencies)


def _loaded_modules_of(packages: Collection[str]) -> list[str]:
    """Return the names in `sys.modules` that belong to these top-level packages."""
    return [name for name in sys.modules if name.partition(".")[0] in packages]


@contextmanager
def _prefer_local_modules(folder: Path, names: set[str]) -> Generator[None]:
    """Make the modules in `folder` importable, and let `names` among them shadow libraries inside the block.

    So the hook gets its own `git.py` or `csv.py`, while all other code still gets the library of that name.
    The folder stays on `sys.path` afterwards.
    """
    other_paths = [entry for entry in sys.path if Path(entry).absolute() != folder]
    clashing = {
        name
        for name in names
        if name in sys.stdlib_module_names or _is_module(PathFinder.find_spec(name, other_paths))
    }

    class LocalFinder:
        """An import finder that looks for the clashing names in the config's folder."""

        @staticmethod
        def find_spec(
            name: str, path: Sequence[str] | None, target: ModuleType | None = None
        ) -> ModuleSpec | None:
            return PathFinder.find_spec(name, [str(folder)]) if name in clashing else None

    if str(folder) not in sys.path:  # It goes last, so that no file of the user's shadows a library.
        _added_to_sys_path.add(str(folder))
        sys.path.append(str(folder))
    displaced = {name: sys.modules.pop(name) for name in _loaded_modules_of(clashing)}
    sys.meta_path.insert(0, LocalFinder)
    try:
        yield
    finally:
        sys.meta_path.remove(LocalFinder)
        for name in _loaded_modules_of(clashing):
            del sys.modules[name]
        sys.modules.update(displaced)


def _is_module(spec: ModuleSpec | None) -> bool:
    """Return whether a real module was found. A bare folder, which is a namespace package, doesn't count."""
    return bool(spec and spec.origin)


def _import_hook_module(module_name: str, spec: str, folder: Path) -> object:
    """Import a hook's module without writing bytecode, and turn any failure into a UsageError."""
    # A cached .pyc would hide an edit made within the same second.
    previous = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        return importlib.import_module(module_name)
    except BaseException as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise UsageError(
                f"The hook `{spec}` has no module `{module_name}`. Put it in {folder}, or install it."
            ) from None
        failure = ": ".join(filter(None, describe_exception(error)))
        raise UsageError(f"Importing the hook `{spec}` {failure}. Mend the module.") from None
    finally:
        sys.dont_write_bytecode = previous
