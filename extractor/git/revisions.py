"""Finding a source's route among its refs, given where it stood."""

import re
from itertools import dropwhile

from ...shared.errors import UsageError
from ...shared.format.model import Cursor
from ...shared.text import a_few, counted, did_you_mean
from ..config.schema import Source
from ..route import KnownTags, Route
from ..trees import Commit
from . import tags
from .mirror import HEADS, TAGS, Mirror, Refs


def followed_refs(mirror: Mirror, source: Source) -> Refs:
    """The refs that the source follows, from one `ls-remote`."""
    by_tags = source.follow == "tags"
    listed = mirror.list_refs(tags=by_tags, heads=bool(source.branch) or not by_tags)
    refs = {name: object_id for name, object_id in listed.items() if name.startswith(TAGS)}
    if by_tags and not refs:
        raise UsageError(
            "It has no tags. Set `follow: commits` (--follow commits) to read its commits instead."
        )
    if by_tags and not source.branch:
        return refs
    branches = [name.removeprefix(HEADS) for name in listed if name.startswith(HEADS)]
    # A bare repository's HEAD can name a branch that was never pushed.
    default = HEADS + branches[0] if "HEAD" not in listed and len(branches) == 1 else "HEAD"
    tip = HEADS + source.branch if source.branch else default
    if tip in listed:
        return refs | {tip: listed[tip]}
    if not branches:
        raise UsageError("It has no commits yet. Push one, or check the `url`.")
    missing = f"branch `{source.branch}`" if source.branch else "default branch"
    hint = did_you_mean(source.branch or "", branches) or f" Set `branch` to one of {a_few(branches)}."
    raise UsageError(f"It has no {missing}.{hint}")


def find_route(mirror: Mirror, source: Source, refs: Refs, cursor: Cursor | None, known: KnownTags) -> Route:
    tip = next((object_id for name, object_id in refs.items() if not name.startswith(TAGS)), None)
    if source.follow != "tags":
        assert tip
        return _commit_route(mirror, source, tip, cursor)
    names = [name.removeprefix(TAGS) for name in refs if name.startswith(TAGS) and not name.endswith("^{}")]
    selection = tags.select(
        names, source.tags, prereleases=source.prereleases, current=cursor and cursor.revision
    )
    selected = tags.in_order(mirror.tagged_commits(refs, selection.names))
    if tip:
        on_branch = mirror.ancestors(tip)
        selected = [tag for tag in selected if tag.id in on_branch]
    selected = _since(selected, source.since)
    if not selected:
        raise UsageError(
            f"None of its tags ({a_few(names)}) is selected. Check `tags`, `prereleases`, `branch` and "
            "`since`, or set `follow: commits` (--follow commits) to read its commits instead."
        )
    route = _tag_route(selected, cursor, known)
    if cursor and (late := [tag.name for tag in route.behind if tag.name not in known]):
        newest = selected[-1].name
        route.notes.append(
            f"the state stays at {newest}, which sorts after the new {a_few(late)}; if {newest} is no "
            "release, exclude it with `tags`"
        )
    if selection.left_out:
        left_out = f"{counted(len(selection.left_out), 'tag')} ({a_few(selection.left_out)})"
        route.notes.append(f"left out {left_out}; `tags` and `prereleases` select more")
    return route


def _tag_route(selected: list[Commit], cursor: Cursor | None, known: KnownTags) -> Route:
    if cursor is None:
        return Route(selected)
    for index, tag in enumerate(selected):
        if (tag.name, tag.id) == (cursor.revision, cursor.commit):
            first = min(index + 1, len(selected) - 1)
            return Route(selected[first:], tag, selected[:first])
    # The past changed: go to the newest tag, through any new ones that are no step back.
    first = len(selected) - 1
    while cursor.follow == "tags" and first:
        before = selected[first - 1]
        if known.get(before.name, ("",))[0] == before.id or tags.precedes(before.name, cursor.revision):
            break
        first -= 1
    return Route(selected[first:], None, selected[:first])


def _commit_route(mirror: Mirror, source: Source, tip: str, cursor: Cursor | None) -> Route:
    if cursor is None:
        commits, _ = mirror.first_parents(tip, None, 1 if source.follow == "head" else -1)
        return Route(
            (_since(commits, source.since) if source.follow == "commits" else [])
            or commits[-1:]
            or mirror.commits([tip])
        )
    commits, continues = mirror.first_parents(tip, cursor.commit)
    if not continues:
        return Route(mirror.commits([tip]))
    (base,) = mirror.commits([cursor.commit])
    return Route((commits[-1:] if source.follow == "head" else commits) or [base], base)


def _since(revisions: list[Commit], since: str | None) -> list[Commit]:
    if since is None:
        return revisions
    for index, revision in enumerate(revisions):
        if since == revision.name or (len(since) >= 7 and revision.id.startswith(since)):
            return revisions[index:]
    if re.fullmatch(r"\d{4}-\d\d-\d\d(T.*)?", since):
        return list(dropwhile(lambda revision: revision.date < since, revisions))
    if tags.parse_version(since) and all(revision.name != revision.id for revision in revisions):
        return [revision for revision in revisions if not tags.precedes(revision.name, since)]
    raise UsageError(f"`since: {since}` is none of its revisions, nor a date such as 2024-01-31. Mend it.")
