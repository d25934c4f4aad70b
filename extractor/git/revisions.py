"""Finding a source's route among its refs, given where it stood."""

import re
from collections.abc import Callable
from itertools import dropwhile

from ...shared.errors import UsageError
from ...shared.format.model import Cursor
from ...shared.state.entry import KnownTags
from ...shared.text import a_few, counted, did_you_mean, parse_timestamp
from ..config.schema import Source
from ..route import Route
from ..trees import Commit
from . import tags
from .history import History
from .mirror import HEADS, TAGS, Mirror, Refs

_MOST_LEFT_OUT = 20


class NoRevisionsError(UsageError):
    pass


def followed_refs(mirror: Mirror, source: Source) -> Refs:
    """The refs that the source follows, from one `ls-remote`."""
    by_tags = source.follow == "tags"
    listed = mirror.list_refs(tags=by_tags, heads=bool(source.branch) or not by_tags)
    refs = {name: object_id for name, object_id in listed.items() if name.startswith(TAGS)}
    if by_tags and not refs:
        raise NoRevisionsError(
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
        raise NoRevisionsError("It has no commits yet. Push one, or check the `url`.")
    missing = f"branch `{source.branch}`" if source.branch else "default branch"
    hint = did_you_mean(source.branch or "", branches) or f" Set `branch` to one of {a_few(branches)}."
    raise UsageError(f"It has no {missing}.{hint}")


def find_route(
    mirror: Mirror,
    source: Source,
    refs: Refs,
    cursor: Cursor | None,
    known: KnownTags,
    heads: Callable[[], set[str]],
) -> Route:
    """`heads` gives the commits that the log has recorded."""
    tip = next((object_id for name, object_id in refs.items() if not name.startswith(TAGS)), None)
    if source.follow != "tags":
        assert tip
        return _commit_route(mirror, source, tip, cursor, heads)
    names = [name.removeprefix(TAGS) for name in refs if name.startswith(TAGS) and not name.endswith("^{}")]
    selection = tags.select(
        names, source.tags, prereleases=source.prereleases, current=cursor and cursor.revision
    )
    tagged = mirror.tagged_commits(refs, [*selection.names, *selection.left_out])
    history = mirror.history([*(tag.id for tag in tagged), *filter(None, [tip])])
    if tip:
        on_branch = history.ancestors(tip) | {tip}
        tagged = [tag for tag in tagged if tag.id in on_branch]
    selected, left_out = _in_order(tagged, set(selection.names), history)
    selected = _since(selected, source.since)
    if not selected:
        raise UsageError(
            f"None of its tags ({a_few(names)}) is selected. Check `tags`, `prereleases`, `branch` and "
            "`since`, or set `follow: commits` (--follow commits) to read its commits instead."
        )
    _refuse_a_silent_switch(cursor, selected[-1], left_out, history)
    route = _tag_route(selected, cursor, known)
    route.left_out = [tag.name for tag in tags.newer_than(selected[-1], left_out, history)][-_MOST_LEFT_OUT:]
    if cursor and (late := [tag.name for tag in route.behind if tag.name not in known]):
        newest = selected[-1].name
        route.notes.append(
            f"the state stays at {newest}, which sorts after the new {a_few(late)}; if {newest} is no "
            "release, exclude it with `tags`"
        )
    if left_out:
        listed = f"{counted(len(left_out), 'tag')} ({a_few(sorted(tag.name for tag in left_out))})"
        route.notes.append(f"left out {listed}; `tags` and `prereleases` select more")
    return route


def _in_order(tagged: list[Commit], chosen: set[str], history: History) -> tuple[list[Commit], list[Commit]]:
    """The selected tags, and those that are left out."""
    selected = history.ancestors_first(tags.in_order(tag for tag in tagged if tag.name in chosen))
    left_out = tags.in_order(tag for tag in tagged if tag.name not in chosen)
    if vouched := set(tags.vouched_for(selected, left_out, history) if selected else ()):
        selected = history.ancestors_first(tags.in_order([*selected, *vouched]))
    return selected, [tag for tag in left_out if tag not in vouched]


def _refuse_a_silent_switch(
    cursor: Cursor | None, newest: Commit, left_out: list[Commit], history: History
) -> None:
    """A `v1.0` on another branch must not take a source away from the lone numbers that it follows."""
    for tag in left_out if cursor else ():
        version = tags.parse_version(tag.name) if cursor and tag.name == cursor.revision else None
        if (
            version
            and version.is_doubtful
            and newest.id != tag.id
            and not history.descends(newest.id, tag.id)
        ):
            raise UsageError(
                f"It stands at `{tag.name}`, which is unlike its other version tags. "
                "Choose with `tags` (--tags)."
            )


def _tag_route(selected: list[Commit], cursor: Cursor | None, known: KnownTags) -> Route:
    if cursor is None:
        return Route(selected)
    for count, tag in enumerate(selected, 1):
        if (tag.name, tag.id) == (cursor.revision, cursor.commit):
            return Route(selected[count:], tag, selected[:count])
    # The past changed: go to the newest tag, through any new ones that are no step back.
    first = len(selected) - 1
    while cursor.follow == "tags" and first:
        before = selected[first - 1]
        if known.get(before.name, ("",))[0] == before.id or tags.precedes(before.name, cursor.revision):
            break
        first -= 1
    return Route(selected[first:], None, selected[:first])


def _commit_route(
    mirror: Mirror, source: Source, tip: str, cursor: Cursor | None, heads: Callable[[], set[str]]
) -> Route:
    def selected_up_to(last: str) -> list[Commit]:
        if source.follow == "head" and not cursor:
            return mirror.commits([last])
        commits, _ = mirror.first_parents(last, None)
        if source.follow == "commits":
            return _since(commits, source.since) or commits[-1:]
        were_heads = {
            last,
            *heads(),
            *(reading.last_good for reading in (cursor.readings.values() if cursor else ())),
        }
        return [commit for commit in commits if commit.id in were_heads]

    choice = f"{source.follow} {source.since}"
    if cursor is None:
        return Route(selected_up_to(tip), choice=choice)
    commits, continues = mirror.first_parents(tip, cursor.commit)
    if not continues:
        return Route(mirror.commits([tip]), earlier_commits=lambda: selected_up_to(tip)[:-1], choice=choice)
    (base,) = mirror.commits([cursor.commit])
    ahead = commits[-1:] if source.follow == "head" else commits
    return Route(ahead, base, earlier_commits=lambda: selected_up_to(base.id), choice=choice)


def _since(revisions: list[Commit], since: str | None) -> list[Commit]:
    if since is None:
        return revisions
    for index, revision in enumerate(revisions):
        if since == revision.name or (len(since) >= 7 and revision.id.startswith(since)):
            return revisions[index:]
    if re.match(r"\d{4}-\d\d-\d\d([T ]|$)", since) and (start := parse_timestamp(since)):
        return list(dropwhile(lambda revision: revision.date < start, revisions))
    if (
        tags.parse_version(since)
        and ":" not in since
        and all(revision.name != revision.id for revision in revisions)
    ):
        return [revision for revision in revisions if not tags.precedes(revision.name, since)]
    raise UsageError(f"`since: {since}` is none of its revisions, nor a date such as 2024-01-31. Mend it.")
