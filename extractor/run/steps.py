"""What each revision of a source asks of each collection: which files, and whether that is all of them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...shared.format.model import Cursor
from ..git.mirror import LINK, Commit, Files, Mirror
from ..git.route import KnownTags, Route
from ..mapping.mapper import Mapper

# The handler's name among a cursor's readings. No collection can have it.
HANDLER = "$handler"


class Read(NamedTuple):
    files: Files
    full: bool


@dataclass
class Step:
    commit: Commit
    # An older tag: only collections with entities per tag read it.
    late: bool
    # Whether the log doesn't have this revision yet.
    new: bool
    reads: dict[str, Read] = field(default_factory=dict[str, Read])


@dataclass
class Plan:
    steps: list[Step]
    selected_tags: set[str]
    sizes: dict[str, int]
    # Every file at the first revision that the handler sees.
    handler_tree: Files
    notes: list[str]


def make_plan(
    mirror: Mirror,
    route: Route,
    mappers: list[Mapper],
    handler: str | None,
    cursor: Cursor | None,
    known: KnownTags,
) -> Plan:
    """`handler` is the handler's fingerprint, if the source has one."""
    readings = cursor.readings if cursor else {}
    fingerprints = {mapper.name: mapper.fingerprint for mapper in mappers} | (
        {HANDLER: handler} if handler else {}
    )
    # Readers that can't build on what they read before.
    afresh = {
        name
        for name, fingerprint in fingerprints.items()
        if name not in readings or readings[name].fingerprint != fingerprint or not readings[name].found
    }
    per_tag = {mapper.name for mapper in mappers if mapper.config.per_tag}

    def step(commit: Commit, *, late: bool) -> Step:
        if commit.name == commit.id:
            return Step(commit, late, new=commit != route.base)
        return Step(commit, late, new=known.get(commit.name) != (commit.id, commit.date))

    late_steps = [step(commit, late=True) for commit in route.behind]
    late_steps = [late for late in late_steps if late.new or per_tag & afresh]
    steps = [step(commit, late=False) for commit in route.ahead]
    stops = [
        *(late_steps if per_tag else []),
        *([Step(route.base, late=True, new=False)] if route.base else []),
        *steps,
    ]
    folders = {""} if handler else {folder for mapper in mappers for folder in mapper.files.folders}
    trees = [stop.commit.tree for stop in stops]
    differences = mirror.differences(trees, folders) if folders else [Files() for _ in stops]

    for mapper in mappers:
        _assign(mapper, stops, differences, route, afresh=mapper.name in afresh)
    handler_full = HANDLER in afresh or route.base is None
    handler_tree = _assign_handler(steps, differences, route, full=handler_full) if handler else {}

    steps = [*late_steps, *steps]
    wanted = {
        blob: None
        for ahead in steps
        for mapper in mappers
        if mapper.name in ahead.reads
        for blob in ahead.reads[mapper.name].files.values()
        if blob and blob != LINK
    }
    selected = {commit.name for commit in (*route.behind, *route.ahead)}
    return Plan(steps, selected, mirror.fetch_blobs(list(wanted)), handler_tree, route.notes)


def _assign_handler(steps: list[Step], differences: list[Files], route: Route, *, full: bool) -> Files:
    """The steps' differences are the last ones. Returns the whole tree at the first step."""
    first = len(differences) - len(steps)
    for step, difference in zip(steps, differences[first:], strict=True):
        if full or step.commit != route.base:
            step.reads[HANDLER] = Read(difference, full)
        full = False
    return {path: blob for difference in differences[: first + 1] for path, blob in difference.items()}


def _assign(
    mapper: Mapper, stops: list[Step], differences: list[Files], route: Route, *, afresh: bool
) -> None:
    tree: Files = {}
    full = afresh or route.base is None
    matches = mapper.files.matches
    for stop, difference in zip(stops, differences, strict=True):
        changed = (
            {}
            if mapper.config.builtin
            else {path: blob for path, blob in difference.items() if matches(path)}
        )
        for path, blob in changed.items():
            if blob:
                tree[path] = blob
            else:
                tree.pop(path, None)
        if mapper.config.per_tag:
            if stop.new or afresh:
                stop.reads[mapper.name] = Read(dict(tree), full=True)
        elif not stop.late:
            if full or mapper.reads_everything:
                stop.reads[mapper.name] = Read(dict(tree), full=True)
            elif changed:
                stop.reads[mapper.name] = Read(changed, full=False)
            full = False
