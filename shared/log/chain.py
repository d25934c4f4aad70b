"""A storage's changelogs, read as one verified chain."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache

from ..errors import LogError, UsageError
from ..format.model import START, Point
from ..records.settings import Settings
from ..text import a_few, did_you_mean, short_digest
from .address import Address, open_storage
from .changelog import RESTORE, Changelog, Section, file_name

_FILE_NAME = re.compile(r"[0-9]{8}\.yaml")


class Log:
    """The changelogs that the storage held when this object was made."""

    def __init__(self, address: Address, *, missing_ok: bool = False) -> None:
        self.storage = open_storage(address)
        listed = self.storage.names()
        self.exists = listed is not None
        if not missing_ok:
            self.require_storage()
        names = sorted(filter(_FILE_NAME.fullmatch, listed or ()))
        self._names = [name for name in names if name != file_name(0)]
        self.runs = len(self._names)
        if self._names and self._names[-1] != file_name(self.runs):
            gap = next(run for run, name in enumerate(self._names, 1) if name != file_name(run))
            raise LogError(f"{self.locate(gap)} is missing. {RESTORE} If a copy is under way, just retry.")
        self._changelogs: dict[int, Changelog] = {}
        self._verified: set[int] = set()
        # Each file is looked at once, before it is read, so that a seal describes the bytes that were used.
        self._stamp = cache(self.storage.stamp)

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

    def changelog(self, run: int) -> Changelog:
        if run not in self._changelogs:
            stamp = self._stamp(file_name(run))
            self._changelogs[run] = Changelog(self.storage, run, stamp, newest=run == self.runs)
        return self._changelogs[run]

    @property
    def head(self) -> Changelog | None:
        return self.changelog(self.runs) if self.runs else None

    @property
    def end(self) -> Point:
        return self.head.end if self.head else START

    def collections(self, at: Point | None = None) -> dict[str, Settings]:
        run = self.runs if at is None else at.run
        return self.changelog(run).collections if run else {}

    def require_collection(self, name: str) -> None:
        """Raise UsageError unless some run has the collection."""
        if not any(name in self.changelog(run).collections for run in range(self.runs, 0, -1)):
            self.verify()  # Damage is the likelier cause.
            known = self.collections()
            hint = did_you_mean(name, known) or f" It has: {', '.join(known) or 'none yet'}."
            raise UsageError(f"The log in {self} has no collection `{name}`.{hint}")

    def require_source(self, name: str) -> None:
        if self.head is None or name not in self.head.trailer.sources:
            known = dict.fromkeys(section.revision.source for section in self.sections())
            if name not in known:
                hint = did_you_mean(name, known) or f" It has: {a_few(known) or 'none yet'}."
                raise UsageError(f"The log in {self} has no source `{name}`.{hint}")

    def verify(self, first: int = 1, last: int | None = None) -> None:
        """Check the bytes of these runs, and each one's link to the run before it."""
        for run in range(max(first, 1), (self.runs if last is None else last) + 1):
            if run not in self._verified:
                changelog = self.changelog(run)
                changelog.verify()
                self._check_link(changelog)
                self._verified.add(run)

    def _check_link(self, changelog: Changelog) -> None:
        header, run = changelog.header, changelog.run
        if header.run != run:
            raise LogError(f"{changelog} holds run {header.run}, so it was renamed. {RESTORE}")
        parent = self.changelog(run - 1).digest if run > 1 else None
        if header.parent != parent:
            raise LogError(
                f"{changelog} doesn't follow {file_name(run - 1)} (its parent is "
                f"{short_digest(header.parent)}, expected {short_digest(parent)}): one of the two was "
                f"rewritten or comes from another log. {RESTORE}"
            )

    def sections(self, after: Point = START, until: Point | None = None) -> Iterator[Section]:
        """The revisions between two points. Every file involved is verified before the first is given."""
        until = self.end if until is None else until
        first = after.run + 1 if not after.run or after >= self.changelog(after.run).end else after.run
        self.verify(first, until.run)
        for run in range(first, until.run + 1):
            for section in self.changelog(run).sections():
                if section.point > until:
                    return
                if section.point > after:
                    yield section

    def seal(self, last: int) -> str:
        """A digest of the sizes and times of runs 1 to `last`.

        While it stays the same, files that were verified once need not be read again.
        """
        stamps = [*map(tuple, map(self._stamp, self._names[:last]))]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()
