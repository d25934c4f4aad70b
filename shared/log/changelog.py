"""Reading one changelog file."""

import hashlib
import io
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from sys import intern

from ..errors import LogError, TagledgerError
from ..format import codec
from ..format.model import FORMAT, Change, Findings, Header, Point, RevisionHead, Trailer
from ..records.settings import Settings
from ..text import short_digest
from .pinned import PinnedFile, UnsettledError
from .storage import Stamp, Storage

RESTORE = "Restore the file from a backup, then run `tagledger verify`."

_BOUNDARY = b"\n" + codec.SEPARATOR
_LAST_LINE = re.compile(rb'\ndigest: "(sha256:[0-9a-f]{64})"\n\Z')
_LAST_LINE_BYTES = len('digest: "sha256:"\n') + 64
_FORMAT_LINE = re.compile(rb"[^\n]*\nformat: (\d{1,9})\n")
_FINDINGS = re.compile(rb"\n(?:problems|resolved|claims):")


def file_name(run: int) -> str:
    return f"{run:08}.yaml"


@contextmanager
def _reading(changelog: "Changelog") -> Generator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise changelog.damage(f"is not a valid changelog ({error})") from None


def _unix_lines(data: bytes) -> bytes:
    """A checkout may have turned LF into CRLF."""
    return data.replace(b"\r\n", b"\n") if 13 in data else data


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in blocks that end where a line does."""
    begun: list[bytes | memoryview] = []
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            yield _unix_lines(b"".join([*begun, memoryview(block)[:end]]))
            begun.clear()
        begun.append(block[end:])
    if rest := b"".join(begun):
        yield rest


class Section:
    """One revision of a changelog. Its parts are decoded when asked for."""

    def __init__(self, changelog: "Changelog", number: int, lines: list[bytes]) -> None:
        self.changelog = changelog
        self.point = Point(changelog.run, number)
        with _reading(changelog):
            self._fields, self._change_lines = codec.split_revision(lines)
            self.revision = codec.decode_fields(self._fields, RevisionHead)

    def changes(self, entity_id: str | None = None) -> list[Change]:
        """The changes in recorded order: all of them, or those to one id."""
        with _reading(self.changelog):
            changes = codec.decode_changes(self._change_lines, entity_id)
        revision = self.revision
        for change in changes:
            change.revision = revision
            change.collection, change.file = intern(change.collection), intern(change.file)
        return changes

    def findings(self) -> Findings:
        if not _FINDINGS.search(self._fields):
            return Findings()
        with _reading(self.changelog):
            return codec.decode_fields(self._fields, Findings)


class Changelog:
    """Its header and trailer can be read before it is verified; verifying then covers those very bytes."""

    def __init__(
        self, storage: Storage, run: int, stamp: Stamp | None = None, *, newest: bool = False
    ) -> None:
        self.run = run
        self.name = file_name(run)
        self._file = PinnedFile(storage, self.name, stamp or storage.stamp(self.name))
        self.size = self._file.size
        self._newest = newest
        self._verified_digest: str | None = None

    def __str__(self) -> str:
        return str(self._file)

    @cached_property
    def header(self) -> Header:
        start = b""
        for block in _whole_lines(self._file.blocks()):
            if _BOUNDARY in (start := start + block):
                break
        if (stated := _FORMAT_LINE.match(start)) and int(stated[1]) > FORMAT:
            raise LogError(
                f"{self} is in changelog format {int(stated[1])}, and this tagledger reads up to "
                f"format {FORMAT}. Upgrade tagledger."
            )
        if (end := start.find(_BOUNDARY)) < 0:
            raise self._cut()
        with _reading(self):
            return codec.decode_fields(start[start.find(b"\n") + 1 : end + 1], Header)

    @cached_property
    def trailer(self) -> Trailer:
        self.header  # noqa: B018 - a newer format is refused by name before its trailer is judged
        length = 4096
        while _BOUNDARY not in (tail := self._tail(length)) and length < self.size:
            length *= 8
        self._stated_digest(tail)
        with _reading(self):
            return codec.decode_fields(tail.rpartition(_BOUNDARY)[2], Trailer)

    @property
    def digest(self) -> str:
        return self._verified_digest or self.trailer.digest

    @property
    def collections(self) -> dict[str, Settings]:
        return self.header.collections if self.trailer.collections is None else self.trailer.collections

    @property
    def end(self) -> Point:
        return Point(self.run, self.trailer.revisions)

    def verify(self) -> None:
        """Check the bytes against the digest. From then on, no other bytes are read."""
        if self._verified_digest:
            return
        self.header  # noqa: B018 - as above
        hasher, last = hashlib.sha256(), b""
        for block in _whole_lines(self._file.pin()):
            hasher.update(last)
            last = block
        # Blocks end with a line, so the last one has the digest's whole line.
        stated = self._stated_digest(b"\n" + last[-_LAST_LINE_BYTES - 1 :])
        hasher.update(memoryview(last)[:-_LAST_LINE_BYTES])
        if (actual := f"sha256:{hasher.hexdigest()}") != stated:
            raise self.damage(
                f"was changed after it was written (digest {short_digest(actual)}, "
                f"expected {short_digest(stated)})"
            )
        self._verified_digest = stated

    def sections(self) -> Iterator[Section]:
        """Stream the revisions. The trailer has no separator after it, so it never comes up."""
        self.verify()
        number = -1
        document: list[bytes] = []
        for block in _whole_lines(self._file.blocks()):
            lines, start = io.BytesIO(block).readlines(), 0
            for _ in range(lines.count(codec.SEPARATOR)):
                end = lines.index(codec.SEPARATOR, start)
                if number > 0:
                    yield Section(self, number, document + lines[start:end])
                number, document, start = number + 1, [], end + 1
            document += lines[start:]

    def damage(self, what: str) -> LogError:
        """For bytes that are wrong. Raises UnsettledError instead if the file is being written."""
        self._file.require_settled()
        return LogError(f"{self} {what}. {RESTORE}")

    def _cut(self) -> TagledgerError:
        if self._newest and self._file.is_recent:
            return UnsettledError(str(self), "is still arriving: it is new, and doesn't end with its digest")
        self._file.require_settled(watch=True)
        return self.damage("doesn't end with its digest: it was cut or edited")

    def _tail(self, length: int) -> bytes:
        return _unix_lines(b"".join(self._file.blocks(self.size - length)))

    def _stated_digest(self, tail: bytes) -> str:
        if match := _LAST_LINE.search(tail[-100:]):
            return match[1].decode()
        raise self._cut()
