"""Reading one changelog file."""

import hashlib
import io
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from sys import intern

from ..errors import LogError
from ..format import codec
from ..format.model import FORMAT, Change, Findings, Header, Point, RevisionHead, Trailer
from ..records.settings import Settings
from ..text import short_digest

RESTORE = "Restore the file from a backup, then run `tagledger verify`."

# Small enough to stay in the processor's cache.
_BLOCK_BYTES = 1 << 17
_BOUNDARY = b"\n" + codec.SEPARATOR
_LAST_LINE = re.compile(rb'\ndigest: "(sha256:[0-9a-f]{64})"\r?\n\Z')


def file_name(run: int) -> str:
    return f"{run:08}.yaml"


@contextmanager
def _reading(path: Path) -> Generator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise LogError(f"{path} is not a valid changelog ({error}). {RESTORE}") from None


def _unix_lines(data: bytes) -> bytes:
    """A checkout may have turned LF into CRLF."""
    return data.replace(b"\r\n", b"\n") if 13 in data else data


class Section:
    """One revision of a changelog. Its parts are decoded when asked for."""

    def __init__(self, changelog: "Changelog", number: int, lines: list[bytes]) -> None:
        self.changelog = changelog
        self.point = Point(changelog.run, number)
        with _reading(changelog.path):
            self._fields, self._change_lines = codec.split_revision(lines)
            self.revision = codec.decode_fields(self._fields, RevisionHead)

    def changes(self, entity_id: str | None = None) -> list[Change]:
        """The changes in recorded order: all of them, or those to one id."""
        with _reading(self.changelog.path):
            changes = codec.decode_changes(self._change_lines, entity_id)
        revision = self.revision
        for change in changes:
            change.revision = revision
            change.collection, change.file = intern(change.collection), intern(change.file)
        return changes

    def findings(self) -> Findings:
        with _reading(self.changelog.path):
            return codec.decode_fields(self._fields, Findings)


class Changelog:
    def __init__(self, folder: Path, run: int) -> None:
        self.run = run
        self.path = folder / file_name(run)

    @cached_property
    def header(self) -> Header:
        lines: list[bytes] = []
        with self.path.open("rb") as file:
            file.readline(len(codec.SEPARATOR) + 1)
            while (line := _unix_lines(file.readline())) not in (codec.SEPARATOR, b""):
                lines.append(line)
        stated = re.fullmatch(rb"format: (\d{1,9})\n", lines[0]) if lines else None
        if stated and int(stated[1]) > FORMAT:
            raise LogError(
                f"{self.path} is in changelog format {int(stated[1])}, and this tagledger reads up to "
                f"format {FORMAT}. Upgrade tagledger."
            )
        with _reading(self.path):
            return codec.decode_fields(b"".join(lines), Header)

    @cached_property
    def trailer(self) -> Trailer:
        self.header  # noqa: B018 - a newer format is refused by name before its trailer is judged
        length = 4096
        while _BOUNDARY not in (tail := _unix_lines(self._tail(length))) and length < self.size:
            length *= 8
        self._last_line(tail)
        with _reading(self.path):
            return codec.decode_fields(tail.rpartition(_BOUNDARY)[2], Trailer)

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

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
                f"{self.path} was changed after it was written "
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
        with self.path.open("rb") as file:
            while length > 0 and (block := file.read(min(length, _BLOCK_BYTES))):
                if len(block) < length:
                    block += file.readline(length - len(block))
                length -= len(block)
                yield _unix_lines(block)

    def _tail(self, length: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(max(0, self.size - length))
            return file.read()

    def _last_line(self, tail: bytes) -> re.Match[bytes]:
        if match := _LAST_LINE.search(tail[-100:]):
            return match
        raise LogError(f"{self.path} doesn't end with its digest: it was cut or edited. {RESTORE}")
