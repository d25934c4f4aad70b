"""What a changelog holds. docs/changelog-format.md specifies these fields."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Raw, Struct

from ..records.settings import Settings

FORMAT = 1

Op = Literal["insert", "update", "move", "remove"]
OPS: tuple[Op, ...] = ("insert", "update", "move", "remove")
Counts = dict[Op, int]

Follow = Literal["tags", "commits", "head"]
Aside = Literal["late", "deleted", "pruned"]
Hold = Literal["unread", "rejected"]
Severity = Literal["error", "warning"]

_NO_DOC = Raw()


def totals(counts: Mapping[str, Counts]) -> Counts:
    return {op: sum(each.get(op, 0) for each in counts.values()) for op in OPS}


def short_revision(revision: str) -> str:
    return revision[:10] if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", revision) else revision


def label(source: str, revision: str) -> str:
    return f"{source}@{short_revision(revision)}"


class Point(NamedTuple):
    """A prefix of the log: every earlier run, and the first `revisions` revisions of `run`."""

    run: int
    revisions: int


START = Point(0, 0)


class RevisionHead(Struct, frozen=True, omit_defaults=True):
    source: str
    revision: str
    commit: str | None
    date: str
    # Set when the source's ordinary collections don't stand at this revision afterwards.
    aside: Aside | None = None
    actions: list[str] = []
    counts: dict[str, Counts] = {}

    @property
    def is_tag(self) -> bool:
        return self.revision != self.commit

    @property
    def label(self) -> str:
        return label(self.source, self.revision)


_NO_REVISION = RevisionHead("", "", None, "")


class Change(Struct, omit_defaults=True, gc=False):
    op: Op
    collection: str
    id: str
    file: str = ""
    tag: str = ""
    source: str = ""
    action: str = ""
    doc: Raw = _NO_DOC
    # Not part of the line: the reader fills it in.
    revision: RevisionHead = _NO_REVISION

    @property
    def owner(self) -> str:
        """The source whose file holds the entity."""
        return self.source or self.revision.source


class Problem(Struct, frozen=True, omit_defaults=True):
    key: str
    severity: Severity
    source: str
    revision: str
    cause: str
    # Release 1.0.0 wrote none.
    code: str = ""
    collection: str = ""
    file: str = ""
    tag: str = ""
    line: int | None = None
    record: str | None = None
    ids: list[str] = []
    # Text from the file or from an exception, which may hold a secret. It is never written to the log.
    detail: str = ""

    @property
    def spot(self) -> str:
        """The place inside the source."""
        file = f"{self.file}:{self.line}" if self.line else self.file
        return f"{file}, record {self.record}".removeprefix(", ") if self.record else file

    def __str__(self) -> str:
        return f"{label(self.source, self.revision)} {self.spot}".rstrip() + f": {self.cause}"


class Claim(Struct, omit_defaults=True):
    """One file's say about an id: a record, or a hold where its record can't be read."""

    source: str
    file: str = ""
    tag: str = ""
    hold: Hold | None = None
    doc: Raw = _NO_DOC


class ClaimNote(Struct):
    """Every claim to an id. `claims` is null once the entity's own file is the only claimant again."""

    collection: str
    id: str
    claims: list[Claim] | None


def is_held(claims: list[Claim] | None) -> bool:
    """Whether an entity with these claims keeps its last good value, since no record of it can be read."""
    return bool(claims) and all(claim.hold for claim in claims)


class Findings(Struct, omit_defaults=True):
    """What a revision records beside its changes."""

    problems: list[Problem] = []
    resolved: list[str] = []
    claims: list[ClaimNote] = []


class Reading(Struct, frozen=True):
    """How a source was last read for one collection, or by its handler."""

    fingerprint: str
    found: bool

    def lapsed(self) -> "Reading":
        """One that no later run can build on."""
        return Reading(fingerprint="", found=False)


class Cursor(Struct, frozen=True):
    revision: str
    commit: str
    date: str
    follow: Follow
    refs: str
    readings: dict[str, Reading]


class Header(Struct, frozen=True):
    format: int
    log: str
    run: int
    created: str
    parent: str | None
    collections: dict[str, Settings]


class Trailer(Struct, frozen=True, omit_defaults=True):
    """The state after the run, so that the head's end alone answers most questions."""

    summary: Counts
    revisions: int
    collections: dict[str, Settings] | None = None
    entities: dict[str, int] = {}
    held: dict[str, int] = {}
    sources: dict[str, Cursor] = {}
    open: dict[Severity, int] = {}
    first_open: list[Problem] = []
    digest: str = ""
