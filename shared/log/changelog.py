"""Reading one changelog file."""

import hashlib
import io
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice, takewhile
from sys import intern

from ..errors import LogError
from ..format import codec
from ..format.model import FORMAT, Change, Findings, Header, Point, RevisionHead, Trailer
from ..records.settings import Settings
from ..text import short_digest
from .storage import Storage

RESTORE = "Restore the file from a backup, then run `tagledger verify`."

_BOUNDARY = b"\n" + codec.SEPARATOR
_LAST_LINE = re.compile(rb'\ndigest: "(sha256:[0-9a-f]{64})"\r?\n\Z')


def file_name(run: int) -> str:
    return f"{run:08}.yaml"


@contextmanager
def _reading(changelog: "Changelog") -> Generator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise LogError(f"{changelog} is not a valid changelog ({error}). {RESTORE}") from None


def _unix_lines(data: bytes) -> bytes:
    """A checkout may have turned LF into CRLF."""
    return data.replace(b"\r\n", b"\n") if 13 in data else data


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
        with _reading(self.changelog):
            return codec.decode_fields(self._fields, Findings)


class Changelog:
    def __init__(self, storage: Storage, run: int) -> None:
        self.run = run
        self.name = file_name(run)
        self._storage = storage

    def __str__(self) -> str:
        return self._storage.locate(self.name)

    @cached_property
    def header(self) -> Header:
        every_line = (line for block in self._blocks(self.size) for line in io.BytesIO(block))
        lines = list(takewhile(codec.SEPARATOR.__ne__, islice(every_line, 1, None)))
        stated = re.fullmatch(rb"format: (\d{1,9})\n", lines[0]) if lines else None
        if stated and int(stated[1]) > FORMAT:
            raise LogError(
                f"{self} is in changelog format {int(stated[1])}, and this tagledger reads up to "
                f"format {FORMAT}. Upgrade tagledger."
            )
        with _reading(self):
            return codec.decode_fields(b"".join(lines), Header)

    @cached_property
    def trailer(self) -> Trailer:
        self.header  # noqa: B018 - a newer format is refused by name before its trailer is judged
        length = 4096
        while _BOUNDARY not in (tail := _unix_lines(self._tail(length))) and length < self.size:
            length *= 8
        self._last_line(tail)
        with _reading(self):
            return codec.decode_fields(tail.rpartition(_BOUNDARY)[2], Trailer)

    @cached_property
    def size(self) -> int:
        return self._storage.stamp(self.name).size

    @property
    def digest(self) -> str:
        return self.trailer.digest

    @property
    def collections(self) -> dict[str, Settings]:
        return self.header.collections if self.trailer.collections is None else self.trailer.collections

    @property
    def end(self) -> Point:
        return Point(self.run, self.trailer.revisions)

    def verify(self) -> str:
        """Check the bytes against the digest, and return it."""
        self.header  # noqa: B018 - as above
        last_line = self._last_line(self._tail(100))
        hasher = hashlib.sha256()
        for block in self._blocks(self.size - len(last_line[0]) + 1):
            hasher.update(block)
        actual, stated = f"sha256:{hasher.hexdigest()}", last_line[1].decode()
        if actual != stated:
            raise LogError(
                f"{self} was changed after it was written "
                f"(digest {short_digest(actual)}, expected {short_digest(stated)}). {RESTORE}"
            )
        return stated

    def sections(self) -> Iterator[Section]:
        """Stream the revisions, unverified. The trailer has no separator after it, so it never comes up."""
        number = -1
        document: list[bytes] = []
        for block in self._blocks(self.size):
            lines, start = io.BytesIO(block).readlines(), 0
            for _ in range(lines.count(codec.SEPARATOR)):
                end = lines.index(codec.SEPARATOR, start)
                if number > 0:
                    yield Section(self, number, document + lines[start:end])
                number, document, start = number + 1, [], end + 1
            document += lines[start:]

    def _blocks(self, length: int) -> Iterator[bytes]:
        """The first `length` bytes, in blocks of whole lines."""
        begun: list[bytes | memoryview] = []
        for block in self._storage.read(self.name, 0, length):
            if end := block.rfind(b"\n") + 1:
                yield _unix_lines(b"".join([*begun, memoryview(block)[:end]]))
                begun.clear()
            begun.append(block[end:])
        if rest := b"".join(begun):
            yield rest

    def _tail(self, length: int) -> bytes:
        return b"".join(self._storage.read(self.name, max(0, self.size - length), length))

    def _last_line(self, tail: bytes) -> re.Match[bytes]:
        if match := _LAST_LINE.search(tail[-100:]):
            return match
        raise LogError(f"{self} doesn't end with its digest: it was cut or edited. {RESTORE}")
