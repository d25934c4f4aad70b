"""Importing users' `module:name` hooks, noticing edits to them, and wording their exceptions."""

import ast
import hashlib
import importlib
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ...shared.errors import UsageError
from ...shared.text import did_you_mean, shortened

_OUR_FOLDERS = tuple(str(Path(__file__).parents[2] / name) for name in ("extractor", "shared"))
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib"))

# The source of each hook module as this process imported it.
_imported: dict[str, tuple[Path, bytes]] = {}


class Hook(NamedTuple):
    target: Any
    # Covers the module's source, and that of the user's modules which it imports.
    fingerprint: str


def load_hook(spec: str, folder: Path) -> Hook:
    module_name, _, name = spec.partition(":")
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    sources = _sources(module_name, folder)
    if any(_imported.get(module, source) != source for module, source in sources.items()):
        for module in sources.keys() & _imported.keys():
            sys.modules.pop(module, None)
    _imported.update(sources)
    module = _import(module_name, spec, folder)
    if not hasattr(module, name):
        raise UsageError(f"The hook `{spec}` doesn't exist in its module.{did_you_mean(name, dir(module))}")
    if not callable(target := getattr(module, name)):
        raise UsageError(f"The hook `{spec}` is not a function or class. Name one that is.")
    digest = hashlib.sha256(b"\0".join(sources[module][1] for module in sorted(sources)))
    return Hook(target, digest.hexdigest())


def _import(module_name: str, spec: str, folder: Path) -> object:
    # A cached .pyc would hide an edit made within the same second.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise UsageError(
                f"The hook `{spec}` has no module `{module_name}`. Put it in {folder}, or install it."
            ) from None
        raise UsageError(f"Importing the hook `{spec}` {describe(error)}. Mend the module.") from None
    finally:
        sys.dont_write_bytecode = previous


def _sources(module_name: str, folder: Path) -> dict[str, tuple[Path, bytes]]:
    """The module and what it imports from beside the config or from its own package."""
    package = module_name.partition(".")[0]
    spec = PathFinder.find_spec(package, [str(folder)]) or (
        None if package == "__main__" else find_spec(package)
    )
    places = list(spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    sources: dict[str, tuple[Path, bytes]] = {}
    waiting = [module_name]
    while waiting:
        name = waiting.pop()
        roots = [Path(place).parent for place in places] if name.partition(".")[0] == package else [folder]
        stem = name.replace(".", "/")
        paths = (root / file for root in roots for file in (f"{stem}/__init__.py", f"{stem}.py"))
        if name and name not in sources and (path := next(filter(Path.is_file, paths), None)):
            sources[name] = (path, path.read_bytes())
            own_package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            waiting += [name.rpartition(".")[0], *_imports(sources[name][1], own_package)]
    return sources


def _imports(source: bytes, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # The import reports it.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            base = f"{above}.{node.module or ''}".strip(".")
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def describe(error: BaseException) -> str:
    """`raised KeyError: 'x' at hooks.py:12`, with the innermost line of the user's own code."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", *_OUR_FOLDERS))
    ]
    own = [frame for frame in frames if not frame.filename.startswith(_LIBRARY_FOLDERS)]
    innermost = own[-1] if own else frames[0] if frames and not isinstance(error, SyntaxError) else None
    place = f" at {Path(innermost.filename).name}:{innermost.lineno}" if innermost else ""
    message = " ".join(str(error).encode(errors="backslashreplace").decode().split())
    return f"raised {type(error).__name__}{place}{f': {shortened(message, 300)}' if message else ''}"
