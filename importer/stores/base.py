"""What the importer needs from a database. A store has no policy."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from ...shared.errors import LogError, OperationError
from ...shared.format.model import Point, Redaction
from ...shared.records.settings import IdType, Index, Settings, stored_names
from ...shared.records.spool import Doc
from ...shared.state.summary import FieldNames, Summary
from ...shared.text import shortened
from .layout import OF_ROWS, Layout
from .tally import Mark, Tally

POSITIONS = "_tagledger_positions"
REVISIONS = "_tagledger_revisions"
IMPORTS = "_tagledger_imports"
LEASES = "_tagledger_leases"


class Pin(Struct, frozen=True):
    """A source that the database holds at one revision."""

    source: str
    # As it was asked for, and as the log names it.
    asked: str
    revision: str
    commit: str | None
    # Those that the source has had a hand in, and whether another source has had one in any of them.
    collections: list[str] = []
    shared: bool = False
    entities: int = 0

    def as_json(self) -> dict[str, Any]:
        return {"source": self.source, "revision": self.revision, "commit": self.commit}


class Intent(Struct, frozen=True):
    """An import that has begun to write. While one is left over, the store may hold any part of it."""

    run: int
    revision: int
    digest: str
    collections: list[str]
    allow_removals: bool = False
    adopt: bool = False
    replace_log: bool = False
    pins: list[Pin] = []

    @property
    def point(self) -> Point:
        return Point(self.run, self.revision)


class Position(Struct, frozen=True):
    """The last finished import of a log. Run 0 means none yet."""

    log: str
    run: int = 0
    revision: int = 0
    digest: str = ""
    seal: str = ""
    finished: str = ""
    collections: dict[str, Settings] = {}
    intent: Intent | None = None
    # Counts the times that writes may have landed late or been lost. A reconcile settles them.
    doubts: int = 0
    doubts_settled: int = 0
    # Stays set, since an insert that was never answered can bring a removed document back at any time.
    was_in_doubt: bool = False
    summary: Summary | None = None
    # By collection.
    tallies: dict[str, Tally] = {}
    # How many of the log's redactions have also left the store's free space.
    scrubbed: int = 0
    # The `erasures` of the log, as of the last import.
    erased: dict[str, int] = {}
    pins: list[Pin] = []
    # Every top-level field that an import may have written. It only grows, whatever becomes of the log.
    fields: FieldNames = {}
    # Collection -> how many finished imports have changed it.
    changed: dict[str, int] = {}

    @property
    def point(self) -> Point:
        return Point(self.run, self.revision)

    @property
    def claimed_collections(self) -> list[str]:
        """The finished import's collections, and those that an unfinished one may have written to."""
        return [*stored_names(self.collections), *(self.intent.collections if self.intent else ())]

    @property
    def interrupted(self) -> bool:
        return self.intent is not None or self.doubts > self.doubts_settled

    def awaits(self, redactions: Sequence[Redaction]) -> bool:
        """Whether the store may still hold what one of them erased."""
        return self.run > 0 and self.scrubbed < len(redactions)

    def as_json(self) -> dict[str, Any]:
        return {"log": self.log, "run": self.run, "revision": self.revision, "digest": self.digest or None}


@contextmanager
def reading_positions(label: str) -> Generator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise LogError(
            f"{POSITIONS} in {label} was edited ({error}). Delete the edited entry, then run `tagledger "
            "import --reconcile`."
        ) from None


class Origin(Struct, frozen=True, gc=False):
    log: str
    source: str
    revision: str
    commit: str | None
    file: str | None


# insert: the id is believed free. adopt: it is taken by a document that isn't ours. mark: ours lacks only
# its `_origin`.
Mode = Literal["insert", "replace", "mark", "adopt", "remove"]


class Write(Struct, gc=False):
    mode: Mode
    collection: str
    id: str
    doc: Doc = b""
    origin: Origin | None = None
    layout: Layout = OF_ROWS
    # A stored document whose fields of the application's are to move to this one.
    carried: bytes = b""

    @property
    def takes_unmarked(self) -> bool:
        """The application can replace a document between the plan and the write."""
        return self.layout.of_entities and self.mode != "insert"


class Owner(NamedTuple):
    log: str | None
    source: str | None


# A document without `_origin`: the application's own, or one of ours that it has replaced.
UNMARKED = Owner(None, None)
# A copy, or one with an `_origin` of the application's.
APPLICATION = Owner("", None)

# old: with an `_origin` that has no id, as release 1.0.0 wrote it, so it could be a copy.
Marking = Literal["ours", "old", "none"]


class Stored(NamedTuple):
    id: str
    id_type: IdType
    # Spelled as `encode` spells it, if the application has left it alone.
    data: bytes


class Audit(Struct):
    log: str
    started: str
    seconds: float
    version: str
    start: dict[str, Any]
    end: dict[str, Any]
    reconciled: bool
    written: int
    removed: int
    # The start of each run's digest, up to the end's.
    digests: list[str] = []


class RevisionRow(NamedTuple):
    point: int
    commit: str | None
    aside: str | None


class Clash(NamedTuple):
    collection: str
    collation: str
    # Different ids that it takes for the same.
    ids: list[str]


class ValueTakenError(OperationError):
    """A unique index refused a document."""

    def __init__(self, label: str, write: Write, index: str, holder: object | None) -> None:
        other = "another document" if holder is None else f"`{shortened(str(holder))}`"
        super().__init__(
            f"The unique index `{index}` of `{write.collection}` in {label} refuses `{shortened(write.id)}`, "
            f"since {other} has the same value. Mend one of the two, or drop the index; then import again."
        )


# Each write with its document as the store spells it; empty for a removal.
Batch = list[tuple[Write, bytes]]


class Writer(Protocol):
    """The holder of a log's lease. Every method fails once the lease is lost."""

    def save_position(self, position: Position, audit: Audit | None = None) -> None: ...

    def write(self, collections: Sequence[str], batches: Iterable[Batch]) -> None:
        """Apply batches in order. Repeating one is harmless, and the application's fields stay.

        Only `adopt` touches another's document, and `insert` none that is unmarked.
        """

    def untangled(self, writes: list[Write]) -> list[Write] | None:
        """After a ValueTakenError: writes to the same effect that free each unique value before it is taken.

        None if the order wasn't the cause. If they fail too, a second call may know another way.
        """

    def drop_indexes(self, collection: str, keep: list[Index]) -> None:
        """Drop our indexes, other than these."""

    def create_index(self, collection: str, index: Index) -> str | None:
        """Returns the reason, if the documents or the application's indexes don't allow it."""


class Store(Protocol):
    # The URL without credentials.
    label: str
    # Of collections' names.
    ignores_case: bool
    # Whether an insert can still land after its importer has given up.
    takes_late_inserts: bool
    # Otherwise every `_id` is text, whatever `id_type` says.
    has_native_ids: bool

    def positions(self) -> dict[str, Position]: ...

    def lease(self, log: str, seconds: float) -> AbstractContextManager[Writer]: ...

    def encode(self, write: Write) -> bytes: ...

    def decode(self, data: bytes, layout: Layout) -> tuple[Origin, bytes]:
        """From a marked document, the `origin` and `doc` of a write that would store our part again."""
        ...

    def scan(
        self, collection: str, log: str, after: str = "", until: str | None = None
    ) -> Iterator[tuple[str, bytes]]:
        """The log's rows with after < id <= until, spelled as `encode` spells them."""
        ...

    def documents(self, collection: str, log: str) -> Iterator[Stored]:
        """The log's documents and the unmarked ones, but none that is known to be a copy."""
        ...

    def marking(self, data: bytes) -> Marking: ...

    def holds(self, data: bytes, write: Write) -> bool:
        """Whether a stored document has the write's values, whatever the application has added.

        It may lack `_origin`, or the id in that.
        """
        ...

    def unmarked_ids(self, collection: str, id_type: IdType) -> Iterator[str]: ...

    def owners(self, collection: str, ids: Sequence[str], id_type: IdType = "string") -> dict[str, Owner]:
        """Whose document has each of these ids, for those that are taken."""
        ...

    def census(self, collection: str, log: str) -> dict[str, int]:
        """Source -> its number of documents."""
        ...

    def count(self, collection: str, log: str) -> int:
        """How many have the log's `_origin`, less known copies."""
        ...

    def mark(self, collection: str) -> Mark:
        """Reads at most one document."""
        ...

    def unfit(self, collections: Sequence[str]) -> dict[str, str]:
        """Those that exist and can't hold our documents -> why not, as the rest of a sentence."""
        ...

    def clashes(self, writes: Sequence[Write]) -> Iterable[Clash]:
        """For each collection, one case of a new id that equals another under its collation."""
        ...

    def revision_rows(self, log: str, source: str, revision: str | None) -> list[RevisionRow]:
        """The rows of this tag or commit of the source. For None, the source's first row."""
        ...

    def scrub(self) -> None:
        """Leave no trace of overwritten and removed documents, as far as the store allows."""

    def audits(self, log: str) -> list[Audit]:
        """Newest first."""
        ...


def sqlite_path(url: str) -> Path:
    """`Path.expanduser` would raise for an unknown user."""
    return Path(os.path.expanduser(url.removeprefix("sqlite:///"))).absolute()


INDEX_PREFIX = "tagledger_index_"


def unwanted_indexes(collection: str, names: Iterable[str], keep: list[Index]) -> list[str]:
    """Those of a collection's indexes that are ours, and not to be kept."""
    wanted = {index_name(collection, index) for index in keep}
    return [name for name in names if name.startswith(INDEX_PREFIX) and name not in wanted]


def index_name(collection: str, index: Index) -> str:
    """Our indexes are known by their names, so that the application's are never touched."""
    fields = index.fields
    # A plain one keeps its name from release 1.0.0. That took a `-` for a part of the field's name.
    kind = () if index == Index([*index.paths]) else (index.unique, index.type)
    digest = sha256(repr((collection, fields, *kind)).encode()).hexdigest()[:8]
    return f"{INDEX_PREFIX}{'_'.join(fields)[:40]}_{digest}"
