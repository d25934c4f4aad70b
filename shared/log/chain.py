"""A storage's changelogs, read as one verified chain."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from ..errors import LogError, UsageError
from ..format.model import START, Cursor, Point, Redaction
from ..records.settings import Settings
from ..text import a_few, did_you_mean, short_digest
from .address import Address, open_storage
from .changelog import RESTORE, Changelog, file_name
from .pages import PageFile
from .section import Section
from .storage import Stamp, Storage

# It sorts after every changelog, so a listing can ask for the checkpoints alone.
_CHECKPOINT_NAME = re.compile(r"checkpoint-([0-9]{8})-[0-9a-f]{8}\.bin")
FILE_NAME = re.compile(r"(?!0{8})[0-9]{8}\.yaml")
# Looking at more files than this, one by one, takes longer than listing them all.
_FEW_FILES = 8
_SEALED_RUNS = 1000


def checkpoint_run(name: str) -> int:
    return int(match[1]) if (match := _CHECKPOINT_NAME.fullmatch(name)) else 0


def _listing(storage: Storage) -> tuple[int, list[str] | None]:
    """The run from which on it is complete, and the names. A checkpoint tells where the log's end is near."""
    found = map(checkpoint_run, storage.names("a") or ()) if storage.remote else ()
    # The checkpoint comes before its changelog, so the run before it is the last that has to be there.
    start = min((run - 1 for run in found if run), default=0)
    if start > 1 and file_name(start) in (names := storage.names(file_name(start - 1)) or []):
        return start, names
    return 1, storage.names()


class Log:
    """The changelogs that the storage held when this object was made."""

    def __init__(self, address: Address, *, missing_ok: bool = False) -> None:
        self.storage = open_storage(address)
        self._list()
        if self._gap() is not None:  # A listing can miss both a new base and the files that it supersedes.
            self._list()
        if not missing_ok:
            self.require_storage()
        self._require_no_gap()

    def _list(self) -> None:
        self._listed_from, listed = _listing(self.storage)
        self.exists = listed is not None
        self.checkpoint_files = sorted(filter(_CHECKPOINT_NAME.fullmatch, listed or ()))
        self._names = [*filter(FILE_NAME.fullmatch, listed or ())]
        # The number of the newest run.
        self.runs = int(max(self._names, default="0")[:8])
        self._changelogs: dict[int, Changelog] = {}
        self._verified: set[int] = set()
        # The runs from this one on need no further link to the head.
        self._anchored = 0

    @property
    def first(self) -> int:
        """The run that the log starts with: 1, or that of its base."""
        return self.head.trailer.first if self.head else 1

    def _gap(self) -> int | None:
        """The first run that is missing, of those that the listing covers."""
        if len(self._names) > self.runs - self._listed_from:
            return None
        names, runs = set(self._names), range(max(self._listed_from, self.first), self.runs)
        return next((run for run in runs if file_name(run) not in names), None)

    def _require_no_gap(self) -> None:
        if gap := self._gap():
            raise LogError(f"{self.locate(gap)} is missing. {RESTORE} If a copy is under way, just retry.")

    def _list_back_to(self, run: int) -> None:
        if run < self._listed_from:
            last = file_name(self.runs)
            self._listed_from, listed = 1, self.storage.names() or ()
            self._names = [name for name in filter(FILE_NAME.fullmatch, listed) if name <= last]
            self._require_no_gap()

    def superseded_files(self) -> list[str]:
        """What a run that replaced the past has yet to delete, in the order in which to delete it."""
        if self.first == 1:
            return []
        first, current = file_name(self.first), self.head and self.head.trailer.checkpoint
        if min(self._names) < first:
            self._list_back_to(1)
        # One of the base's own number can come from a run that lost the race against it.
        checkpoints = [name for name in self.checkpoint_files if checkpoint_run(name) <= self.first]
        return [
            *sorted(name for name in self._names if name < first),
            *(name for name in checkpoints if not (current and current.file == name)),
        ]

    def clear_superseded(self) -> list[str]:
        """Unlike an old checkpoint, these can hold what was redacted, so a failure is not passed over."""
        for name in (names := self.superseded_files()):
            self.storage.delete(name)
        return names

    def has_superseded(self, run: int, digest: str) -> bool:
        """Whether the changelog with that digest was part of this log's past."""
        base = self.changelog(self.first).header.base if run < self.first else None
        return base is not None and base.has_superseded(run, digest)

    @classmethod
    def of(cls, log: "Address | Log", *, missing_ok: bool = False) -> "Log":
        """A caller that has opened the log passes it on, so that nothing is listed or verified twice."""
        return log if isinstance(log, Log) else cls(log, missing_ok=missing_ok)

    def listed_again(self) -> "Log":
        return Log(self.storage, missing_ok=True)

    def __str__(self) -> str:
        return self.storage.locate()

    def locate(self, run: int) -> str:
        return self.storage.locate(file_name(run))

    def require_storage(self) -> None:
        if not self.exists:
            raise UsageError(
                f"There is no changelog folder at {self}. "
                "Run `tagledger extract` first, or name the folder with --changelogs."
            )

    def anchor_to_head(self) -> None:
        """From now on, give a changelog only once the chain from it to the head is verified."""
        self._anchored = self._anchored or self.runs

    def _anchor(self, run: int) -> None:
        known, self._anchored = self._anchored, run
        try:
            self.verify(run + 1, known)
        except BaseException:
            self._anchored = known
            raise

    def changelog(self, run: int) -> Changelog:
        if run < self._anchored:
            self._anchor(run)
        if run not in self._changelogs:
            self._changelogs[run] = Changelog(self.storage, run, newest=run == self.runs)
        return self._changelogs[run]

    @property
    def head(self) -> Changelog | None:
        return self.changelog(self.runs) if self.runs else None

    @property
    def end(self) -> Point:
        return self.head.end if self.head else START

    @property
    def cursors(self) -> dict[str, Cursor]:
        return self.head.trailer.sources if self.head else {}

    @property
    def redactions(self) -> list[Redaction]:
        return self.head.trailer.redactions if self.head else []

    @cached_property
    def checkpoint(self) -> PageFile | None:
        """The one that the head names, if it is there."""
        note = self.head.trailer.checkpoint if self.head else None
        return PageFile(self.storage, note) if note and note.file in self.checkpoint_files else None

    def collections(self, at: Point | None = None) -> dict[str, Settings]:
        run = self.runs if at is None else at.run
        if run < self.first:
            return {}
        changelog = self.changelog(run)
        # A base's header also has the collections that were pruned on the way.
        inside_base = at is not None and changelog.header.base and at < changelog.end
        return changelog.header.collections | changelog.collections if inside_base else changelog.collections

    def last_settings(self, collection: str) -> Settings | None:
        """Also of a collection that was pruned."""
        changelogs = map(self.changelog, range(self.runs, self.first - 1, -1))
        found = (
            each.collections.get(collection) or each.header.collections.get(collection) for each in changelogs
        )
        return next(filter(None, found), None)

    def name(self, wanted: str | None) -> str:
        """Raise UsageError if it has another name than the wanted one."""
        name = self.head.header.log if self.head else wanted or "default"
        if wanted and wanted != name:
            raise UsageError(
                f"The log in {self} is named `{name}`, not `{wanted}`, and a name is fixed from run 1. "
                "Restore the name, or use another changelog folder."
            )
        return name

    def require_collection(self, name: str) -> None:
        """Raise UsageError unless some run has the collection."""
        if self.last_settings(name) is None:
            self.verify()  # Damage is the likelier cause.
            known = self.collections()
            hint = did_you_mean(name, known) or f" It has: {', '.join(known) or 'none yet'}."
            raise UsageError(f"The log in {self} has no collection `{name}`.{hint}")

    def require_source(self, name: str) -> None:
        if name not in self.cursors:
            known = dict.fromkeys(section.revision.source for section in self.sections())
            if name not in known:
                hint = did_you_mean(name, known) or f" It has: {a_few(known) or 'none yet'}."
                raise UsageError(f"The log in {self} has no source `{name}`.{hint}")

    def verify(self, first: int = 1, last: int | None = None) -> None:
        """Check the bytes of these runs, and each one's link to the run before it."""
        self.verify_runs(range(max(first, self.first), (self.runs if last is None else last) + 1))

    def verify_runs(self, runs: Iterable[int]) -> None:
        pending = [run for run in runs if run not in self._verified]
        if len(pending) > _FEW_FILES:
            self._list_back_to(pending[0])
        self.storage.expect([*map(file_name, pending)])
        for run in pending:
            changelog = self.changelog(run)
            changelog.verify()
            self.check_link(run)
            self._verified.add(run)

    def check_link(self, run: int) -> None:
        """To the run before, by the ends of the two files."""
        header = (changelog := self.changelog(run)).header
        if run == self.first and header.base:
            return
        parent = self.changelog(run - 1).digest if run > self.first else None
        if header.parent != parent or header.base:
            raise LogError(
                f"{changelog} doesn't follow {file_name(run - 1)} (its parent is "
                f"{short_digest(header.parent)}, expected {short_digest(parent)}): one of the two was "
                f"rewritten or comes from another log. {RESTORE}"
            )

    def sections(self, after: Point = START, until: Point | None = None) -> Iterator[Section]:
        """The revisions between two points. Every file involved is verified before the first is given."""
        until = self.end if until is None else until
        is_done = after.run < self.first or after >= self.changelog(after.run).end
        first = max(after.run + is_done, self.first)
        self.verify(first, until.run)
        for run in range(first, until.run + 1):
            for section in self.changelog(run).sections():
                if section.point > until:
                    return
                if section.point > after:
                    yield section

    def _sealed(self, last: int) -> range:
        """An object in a bucket can't be edited in place, and each look at one is a request."""
        return range(0) if self.storage.remote else range(max(last - _SEALED_RUNS + 1, self.first), last + 1)

    def _stamp(self, run: int) -> Stamp:
        """As it was when the file was opened, so that a seal describes the bytes that were used."""
        opened = self._changelogs.get(run)
        return opened.stamp if opened else self.storage.stamp(file_name(run))

    def seal(self, last: int) -> str:
        """A digest of the sizes and times of the newest files up to that run."""
        stamps = [tuple(self._stamp(run)) for run in self._sealed(last)]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()

    def verify_if_touched(self, last: int, seal: str) -> None:
        """Files that were verified once are read again only if their seal has changed."""
        if last > self.runs or seal != self.seal(last):
            self.verify_runs(self._sealed(min(last, self.runs)))
