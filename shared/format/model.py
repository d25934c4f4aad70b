"""What a changelog holds. docs/changelog-format.md specifies these fields."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Raw, Struct

from ..records.settings import Settings
from ..records.spool import Doc

FORMAT = 2

Op = Literal["insert", "update", "move", "remove"]
OPS: tuple[Op, ...] = ("insert", "update", "move", "remove")
Counts = dict[Op, int]

Follow = Literal["tags", "commits", "head"]
Aside = Literal["late", "deleted", "gone", "pruned", "carried"]
Rewriter = Literal["rebuild", "redact", "compact"]
# The handler's key among a cursor's readings. No collection can have this name.
HANDLER_READING = "$handler"
# In the marks of a hold: any bad record of the file.
ANY_MARK = "*"
# The most ids that a problem lists. Its file's claims tell the rest.
MAX_LISTED_IDS = 1000

Hold = Literal["unread", "rejected"]
Severity = Literal["error", "warning"]
# The problems after which nothing of a file could be read.
FileCode = Literal[
    "empty",
    "encoding",
    "header",
    "hook",
    "lfs-pointer",
    "moved",
    "no-records",
    "nothing-found",
    "syntax",
    "too-large",
]

_NO_DOC = Raw()
# Enough to tell two chains apart.
_DIGITS = 12


def classify_change(old_doc: Doc | None, new_doc: Doc | None, *, moved: bool) -> Op | None:
    """Return the operation that turns one version of an entity into another, or None if they are the same.

    A doc of None means that the entity doesn't exist. `moved` says whether the versions come from different
    places. The browser's index states the same rule in SQL.
    """
    if old_doc is None:
        return None if new_doc is None else "insert"
    if new_doc is None:
        return "remove"
    if old_doc != new_doc:
        return "update"
    return "move" if moved else None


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

    @property
    def number(self) -> int:
        """As one integer that applications can compare."""
        return self.run * 1_000_000_000 + self.revisions


START = Point(0, 0)


class Place(NamedTuple):
    """Where a record comes from. `tag` is empty unless each tag has entities of its own."""

    source: str
    tag: str = ""
    file: str = ""


class RevisionHead(Struct, frozen=True, omit_defaults=True):
    source: str
    revision: str
    commit: str | None
    date: str
    # Set when the source's ordinary collections don't stand at this revision afterwards.
    aside: Aside | None = None
    # Set for an edit of the config or a hook: the revision that was read again.
    rereads: str = ""
    actions: list[str] = []
    counts: dict[str, Counts] = {}
    # In a base: the point at which it was first recorded. A database's rows go on under that number.
    first_at: Point | None = None
    # Set if it is part of a starting state, and has only the changes that had lasted until then.
    folded: bool = False

    @property
    def is_tag(self) -> bool:
        return self.revision != self.commit

    @property
    def label(self) -> str:
        return label(self.source, self.revision)

    @property
    def growth(self) -> dict[str, int]:
        return {name: each.get("insert", 0) - each.get("remove", 0) for name, each in self.counts.items()}


class Change(Struct, gc=False):
    op: Op
    collection: str
    id: str
    # Its source is the one that owns the entity. A removal has no more than that.
    place: Place
    # Empty for a removal.
    doc: Doc
    action: str
    revision: RevisionHead
    run: int

    @property
    def owner(self) -> str:
        return self.place.source

    @property
    def file(self) -> str:
        return self.place.file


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
    field: str = ""
    # The records that share the cause. `line` and `record` are the first's, and `examples` the next few's.
    count: int = 1
    examples: list[str] = []
    # A digest of each, which tells one that only shifted from one that changed.
    marks: list[str] = []
    ids: list[str] = []
    # Text from the file or from an exception, which may hold a secret. It is never written to the log.
    detail: str = ""

    @property
    def spot(self) -> str:
        """The place inside the source."""
        file = f"{self.file}:{self.line}" if self.line else self.file
        return f"{file}, record {self.record}".removeprefix(", ") if self.record else file

    @property
    def text(self) -> str:
        """The cause, and how widespread it is."""
        if not self.examples:
            return self.cause
        unnamed = self.count - 1 - len(self.examples)
        others = ", ".join(self.examples) + (f" and {unnamed:,} more" if unnamed else "")
        return f"{self.cause.rstrip('.')} (also {others})"

    def __str__(self) -> str:
        return f"{label(self.source, self.revision)} {self.spot}".rstrip() + f": {self.text}"


class Claim(Struct, omit_defaults=True):
    """One file's say about an id: a record, or a hold where its record can't be read."""

    source: str
    file: str = ""
    tag: str = ""
    hold: Hold | None = None
    doc: Raw = _NO_DOC
    # For an `unread` hold: the marks of the bad records that could be this one. Empty for a broken file.
    by: tuple[str, ...] = ()
    # With `merge`. Any hold then holds the entity, and one beside a `doc` says that the layers don't fit.
    layer: bool = False


class ClaimNote(Struct, omit_defaults=True):
    """Every claim to an id. `claims` is null once the entity's own file is the only claimant again."""

    collection: str
    id: str
    claims: list[Claim] | None
    # Further ids with the same claims.
    more: list[str] = []
    # Only the claims that changed are listed. One with neither a record nor a hold is withdrawn.
    amends: bool = False


class Findings(Struct, omit_defaults=True):
    """What a revision records beside its changes."""

    problems: list[Problem] = []
    resolved: list[str] = []
    claims: list[ClaimNote] = []


# To compare with, and never to add to.
NO_FINDINGS = Findings()


class Reading(Struct, frozen=True, omit_defaults=True):
    """How a source was last read for one collection, or by its handler."""

    fingerprint: str
    found: bool
    # The fields that the mapping names and no record has had.
    unseen: list[str] = []
    # A digest of the revisions that the handler was given.
    past: str = ""
    # Set while the handler fails: the revision that its entities are from, or empty.
    last_good: str | None = None
    # Whether the mapping has `on_missing: keep`.
    keeps: bool = False

    def found_with(self, fingerprint: str) -> bool:
        return self.found and self.fingerprint == fingerprint

    def lapsed(self) -> "Reading":
        """One that no later run can build on."""
        return Reading(fingerprint="", found=False, last_good=self.last_good, keeps=self.keeps)


class Cursor(Struct, frozen=True, omit_defaults=True):
    revision: str
    commit: str
    date: str
    follow: Follow
    refs: str
    readings: dict[str, Reading]
    # Tags that are newer than `revision`, and that only a default leaves out.
    left_out: list[str] = []


class Base(Struct, frozen=True):
    """The changelog holds the whole history, and takes the place of all before it."""

    by: Rewriter
    # The start of each earlier run's digest, one after another, from run 1 on.
    supersedes: str

    def has_superseded(self, run: int, digest: str) -> bool:
        return self.supersedes[(run - 1) * _DIGITS : run * _DIGITS] == self.digits(digest)

    @staticmethod
    def digits(digest: str) -> str:
        return digest.removeprefix("sha256:")[:_DIGITS]


class Redaction(Struct, frozen=True, omit_defaults=True):
    collection: str
    date: str
    # Without `ids`, those of every entity. Without `fields`, the entities go whole.
    fields: list[str] = []
    # Salted digests, since an id can be the very thing to erase.
    ids: list[str] = []
    salt: str = ""
    # Whether some of `ids` have `*` for the part that is the tag.
    per_tag: bool = False


class Header(Struct, frozen=True, omit_defaults=True):
    format: int
    log: str
    run: int
    created: str
    parent: str | None
    collections: dict[str, Settings]
    base: Base | None = None


class CheckpointNote(Struct, frozen=True):
    """Names a checkpoint, and vouches for its table of contents, which in turn does for every page."""

    file: str
    run: int
    size: int
    # Where the table of contents starts. It ends with the file.
    contents: int
    digest: str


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
    redactions: list[Redaction] = []
    # The run of the base that the log starts with.
    first: int = 1
    checkpoint: CheckpointNote | None = None
    body: str = ""
    digest: str = ""
