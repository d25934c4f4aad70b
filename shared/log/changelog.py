"""Reading one changelog file."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from ..errors import LogError, TagledgerError
from ..format import codec
from ..format.model import FORMAT, Header, Point, Trailer
from ..records.settings import Settings
from ..text import short_digest
from .pinned import PinnedFile, UnsettledError
from .section import Section
from .storage import Storage

T = TypeVar("T")

RESTORE = "Restore the file from a backup, then run `tagledger verify`."

_BOUNDARY = b"\n" + codec.SEPARATOR
_SEPARATOR_LINE = re.compile(rb"---\r?\n")
_LAST_LINE = re.compile(rb'\ndigest: "(sha256:[0-9a-f]{64})"\n\Z')
_LAST_LINE_BYTES = len('digest: "sha256:"\n') + 64
_BODY_LINE = re.compile(rb'\nbody: "(sha256:[0-9a-f]{64})"\n')
_FORMAT_LINE = re.compile(rb"[^\n]*\nformat: (\d{1,9})\n")
# A larger revision is read from its file again, whenever its changes are asked for.
_MOST_KEPT_BYTES = 1 << 22


def file_name(run: int) -> str:
    return f"{run:08}.yaml"


def digest_text(hasher: Any) -> str:
    return f"sha256:{hasher.hexdigest()}"


def _unix_lines(data: bytes) -> bytes:
    """A checkout may have turned LF into CRLF."""
    return data.replace(b"\r\n", b"\n") if 13 in data else data


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in blocks that end where a line does."""
    begun: list[bytes | memoryview] = []
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            yield b"".join([*begun, memoryview(block)[:end]])
            begun.clear()
        begun.append(block[end:])
    if rest := b"".join(begun):
        yield rest


def _separators(block: bytes) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. A pattern over the whole block would be several times as slow."""
    start = 0
    while True:
        if found := _SEPARATOR_LINE.match(block, start):
            yield found.span()
        if not (start := block.find(b"\n---", start) + 1):
            return


class _Reread:
    def __init__(self, file: PinnedFile, start: int, end: int) -> None:
        self._file, self._start, self._end = file, start, end

    def __iter__(self) -> Iterator[bytes]:
        return map(_unix_lines, _whole_lines(self._file.between(self._start, self._end)))


class Changelog:
    """Nothing of it is used unverified. Its two ends can be verified alone, from format 2 on."""

    def __init__(self, storage: Storage, run: int, *, newest: bool = False) -> None:
        self.run = run
        self.name = file_name(run)
        self._file = PinnedFile(storage, self.name)
        self.stamp = self._file.stamp
        self.size = self._file.size
        self._newest = newest
        self._is_verified = False

    def __str__(self) -> str:
        return str(self._file)

    @cached_property
    def ends(self) -> tuple[bytes, bytes]:
        """The header and the trailer, each with its separator."""
        start = b""
        for block in _whole_lines(self._file.first_blocks()):
            if _BOUNDARY in (start := start + _unix_lines(block)):
                break
        if (stated := _FORMAT_LINE.match(start)) and int(stated[1]) > FORMAT:
            raise LogError(
                f"{self} is in changelog format {int(stated[1])}, and this tagledger reads up to "
                f"format {FORMAT}. Upgrade tagledger."
            )
        length = 4096
        while _BOUNDARY not in (tail := self._tail(length)) and length < self.size:
            length *= 8
        if _BOUNDARY not in start or not (digest := _LAST_LINE.search(tail[-100:])):
            raise self._cut()
        start, end = start[: start.index(_BOUNDARY) + 1], tail[tail.rindex(_BOUNDARY) + 1 :]
        if stated and stated[1] == b"1":
            self._check_all_but(_LAST_LINE_BYTES, digest[1])
        else:
            self._compare(hashlib.sha256(start + end[:-_LAST_LINE_BYTES]), digest[1])
            if self._file.is_at_hand:
                self._check_body(end)
        return start, end

    @cached_property
    def header(self) -> Header:
        header = self.decoded(self.ends[0].partition(b"\n")[2], Header)
        if header.run != self.run:
            raise LogError(f"{self} holds run {header.run}, so it was renamed. {RESTORE}")
        return header

    @cached_property
    def trailer(self) -> Trailer:
        self.header  # noqa: B018 - a renamed file is refused
        return self.decoded(self.ends[1].partition(b"\n")[2], Trailer)

    @property
    def digest(self) -> str:
        return self.ends[1][-_LAST_LINE_BYTES:].split(b'"')[1].decode()

    @property
    def collections(self) -> dict[str, Settings]:
        return self.header.collections if self.trailer.collections is None else self.trailer.collections

    @property
    def end(self) -> Point:
        return Point(self.run, self.trailer.revisions)

    def verify(self) -> None:
        """Check every byte. From then on, no other bytes are read."""
        _, end = self.ends
        if not self._is_verified:
            self._check_body(end)

    def _check_body(self, end: bytes) -> None:
        if not (stated := _BODY_LINE.search(end)):
            raise self.invalid("its trailer has no `body`")
        self._check_all_but(len(end), stated[1])

    def _check_all_but(self, last_bytes: int, stated: bytes) -> None:
        hasher, held = hashlib.sha256(), b""
        for block in map(_unix_lines, _whole_lines(self._file.pin())):
            if len(block) >= last_bytes:
                hasher.update(held)
                held = b""
            held += block
        hasher.update(memoryview(held)[:-last_bytes])
        self._compare(hasher, stated)
        self._is_verified = True

    def _compare(self, hasher: Any, stated: bytes) -> None:
        if (actual := digest_text(hasher)) != stated.decode():
            raise self._damage(
                f"was changed after it was written (digest {short_digest(actual)}, "
                f"expected {short_digest(stated.decode())})"
            )

    def blocks(self) -> Iterable[bytes]:
        """The file's verified bytes."""
        self.verify()
        return self._file.blocks()

    def sections(self) -> Iterator[Section]:
        """Stream the revisions. The trailer has no separator after it, so it never comes up."""
        self.verify()
        number, offset, begins = -1, 0, 0
        kept: list[bytes] = []
        for block in _whole_lines(self._file.blocks()):
            taken = 0
            for start, end in _separators(block):
                if number > 0 and offset + start - begins > _MOST_KEPT_BYTES:
                    yield Section(self, number, _Reread(self._file, begins, offset + start))
                elif number > 0:
                    yield Section(self, number, [*map(_unix_lines, [*kept, block[taken:start]])])
                number, kept, taken, begins = number + 1, [], end, offset + end
            offset += len(block)
            if offset - begins <= _MOST_KEPT_BYTES:
                kept.append(block[taken:])

    def decoded(self, fields: bytes, kind: type[T]) -> T:
        try:
            return codec.decode_fields(fields, kind)
        except (ValueError, RecursionError) as error:
            raise self.invalid(error) from None

    def invalid(self, cause: object) -> LogError:
        return self._damage(f"is not a valid changelog ({cause})")

    def _damage(self, what: str) -> LogError:
        """For bytes that are wrong. Raises UnsettledError instead if the file is being written."""
        self._file.require_settled()
        return LogError(f"{self} {what}. {RESTORE}")

    def _cut(self) -> TagledgerError:
        if self._newest and self._file.is_recent:
            return UnsettledError(str(self), "is still arriving: it is new, and doesn't end with its digest")
        self._file.require_settled(watch=True)
        return self._damage("doesn't end with its digest: it was cut or edited")

    def _tail(self, length: int) -> bytes:
        return _unix_lines(b"".join(self._file.blocks(self.size - length)))
