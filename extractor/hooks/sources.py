"""The code behind a hook: its module, and what that imports from beside the config or from packages."""

import ast
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

# They come with Python or with tagledger, and hold nobody's business rules.
_NOT_FOLLOWED = {
    *sys.stdlib_module_names,
    "__main__",
    "tagledger",
    "pydantic",
    "pydantic_core",
    "msgspec",
    "typing_extensions",
}
_IMPORTED_NAMES = re.compile(rb"(?m)^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))")
_NOT_CODE = {"__pycache__", "tests"}
# A larger file of a package, such as a compiled library, counts by its size.
_MOST_HASHED_BYTES = 1_000_000


class Source(NamedTuple):
    path: str
    digest: bytes
    # For a package: the top-level names that it imports.
    imports: frozenset[str] = frozenset()


class Sources(NamedTuple):
    # By module.
    beside_config: dict[str, Source]
    # By top-level package.
    installed: dict[str, Source]


def sources_of(module_name: str, folder: Path) -> Sources:
    found = Sources({}, {})
    own_package = module_name.partition(".")[0]
    waiting, others = [module_name], set[str]()
    while waiting:
        name = waiting.pop()
        top, stem = name.partition(".")[0], name.replace(".", "/")
        if not name or name in found.beside_config or (top != own_package and _is_taken(top)):
            continue
        if path := next(filter(Path.is_file, (folder / f"{stem}/__init__.py", folder / f"{stem}.py")), None):
            code = path.read_bytes()
            data = (
                [file for file in _files(str(path.parent)) if not file.endswith(".py")]
                if path.name == "__init__.py"
                else []
            )
            digest = hashlib.sha256(
                code + b"".join(_content(file, str(path.parent)) for file in data)
            ).digest()
            found.beside_config[name] = Source(str(path), digest)
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            waiting += [name.rpartition(".")[0], *_imports(code, package)]
        else:
            others.add(top)
    _add_packages(others - {name.partition(".")[0] for name in found.beside_config}, found.installed)
    return found


def _add_packages(names: set[str], installed: dict[str, Source]) -> None:
    """A package counts whole, its data files too, and so do the packages that it imports."""
    tried = set(_NOT_FOLLOWED)
    while names := names - tried:
        tried.add(name := names.pop())
        if not (spec := _spec(name)) or not (
            roots := [*(spec.submodule_search_locations or [spec.origin or ""])]
        ):
            continue
        hasher, imports = hashlib.sha256(), set[str]()
        for root in roots:
            for path in _files(root):
                hasher.update(data := _content(path, root))
                if path.endswith(".py"):
                    imports.update(_top_names(data))
        installed[name] = Source(roots[0], hasher.digest(), frozenset(imports))
        names |= imports


def _is_taken(name: str) -> bool:
    """As anywhere in Python, a file can stand in for a standard module only until that has been imported."""
    return name in _NOT_FOLLOWED and (name in sys.modules or name not in sys.stdlib_module_names)


def _content(path: str, root: str) -> bytes:
    size = os.path.getsize(path)
    heading = os.fsencode(f"{path.removeprefix(root)} {size}\n")
    return heading + Path(path).read_bytes() if size <= _MOST_HASHED_BYTES else heading


def _spec(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except (ImportError, ValueError):
        return None


def _files(root: str) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in _NOT_CODE and not name.startswith("."))
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(files)))


def _top_names(code: bytes) -> Iterator[str]:
    """By pattern, since parsing a whole library would take seconds."""
    for module, listed in _IMPORTED_NAMES.findall(code):
        yield from (name.decode() for name in re.findall(rb"(?:^|,)\s*(\w+)", module or listed))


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
