"""A collection's `files`: globs that take tomorrow's entities too, less today's strays."""

from collections.abc import Iterator

from ..globs import Globs
from .groups import MOST_PURPOSE_FOLDERS, Group, escaped, fields_of, glob_of, partitioned
from .library import Library, Sampled
from .roles import (
    extension,
    file_name,
    folder_of,
    holds_no_data,
    is_aside,
    is_blank_form,
    may_be_listing,
    unvaried,
)
from .shapes import leaves, resembles

# A wider glob isn't worth more exclusions than this.
MOST_STRAYS = 20


def selected_files(group: Group, library: Library) -> tuple[list[str], list[str]]:
    """The globs, and the paths that they take."""
    if len(group.paths) == 1:
        return group.globs, group.paths
    members = set(group.paths)
    for globs in _wider_globs(group):
        if len(_matching(globs, library)) <= 2 * len(members) + MOST_STRAYS:
            exclusions, kept = _without_strays(globs, group, library)
            if len(exclusions) <= MOST_STRAYS:
                return [*globs, *exclusions], kept
    exclusions, kept = _without_strays(group.globs, group, library)
    return [*group.globs, *exclusions], kept


def _wider_globs(group: Group) -> Iterator[list[str]]:
    """For a group that was joined from several: one for them all, and one for each top folder."""
    tops = partitioned(lambda path: (folder_of(path).partition("/")[0], extension(path)), group.paths)
    if len(group.globs) > 1:
        if len(tops) > MOST_PURPOSE_FOLDERS:
            yield [*map(glob_of, partitioned(extension, group.paths))]
        yield [*map(glob_of, tops)]


def _without_strays(globs: list[str], group: Group, library: Library) -> tuple[list[str], list[str]]:
    members, matching = set(group.paths), _matching(globs, library)
    has_one_name = len(set(map(file_name, members))) == 1
    others = [path for path in matching if path not in members or (may_be_listing(path) and not has_one_name)]
    strays = {
        path
        for path, file in zip(others, library.each(others), strict=True)
        if _is_stray(file, group) or (path not in members and unvaried(path) in members)
    }
    kept = [path for path in matching if path not in strays]
    return _exclusions(strays, kept), kept


def _is_stray(file: Sampled | None, group: Group) -> bool:
    """A name such as `vendor` or `history.md` can be an entity's too, so the contents decide."""
    if file is None or holds_no_data(folder_of(file.path).partition("/")[0]):
        return True
    if is_aside(folder_of(file.path).partition("/")[0] + "/") and not group.is_aside:
        return True
    values = [value for _, value in leaves(file.document) if isinstance(value, str)]
    return is_blank_form(file.path, values) or not resembles(fields_of(file), group.fields)


def _matching(globs: list[str], library: Library) -> list[str]:
    return [*filter(Globs(globs, paths=True).matches, library.snapshot.blobs)]


def _exclusions(strays: set[str], kept: list[str]) -> list[str]:
    """By name where that takes nothing else, since each folder may have its README."""
    names = {file_name(path) for path in kept}
    found: set[str] = set()
    for path in strays:
        folder, _, name = path.rpartition("/")
        found.add(f"!{escaped(path)}" if name in names or not folder else f"!**/{escaped(name)}")
    return sorted(found)
