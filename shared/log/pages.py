"""A checkpoint's file: pages that are fetched and verified one by one, and a table of contents at the end."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..format.model import CheckpointNote
from ..records.spool import TemporaryBytes
from .changelog import digest_text
from .storage import Storage

# A request to a bucket takes about as long as reading this many bytes from it.
_BYTES_PER_REQUEST = 2_000_000
_MOST_BYTES_AT_ONCE = 8_000_000


class Page(NamedTuple):
    start: int
    size: int
    digest: bytes


class PageWriter:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._size = 0

    def add(self, data: bytes) -> Page:
        self._write(data)
        self._size += len(data)
        return Page(self._size - len(data), len(data), hashlib.sha256(data).digest())

    def finish(self, contents: bytes, file: str, run: int) -> CheckpointNote:
        start = self.add(contents).start
        return CheckpointNote(file, run, self._size, start, digest_text(hashlib.sha256(contents)))


class PageError(Exception):
    """The file is gone, or a page isn't what the chain says."""


def _stretches(pages: Iterable[Page]) -> Iterator[list[Page]]:
    """Neighbouring pages, which one request can bring."""
    stretch: list[Page] = []
    for page in pages:
        if stretch and (
            page.start != stretch[-1].start + stretch[-1].size
            or page.start - stretch[0].start > _MOST_BYTES_AT_ONCE
        ):
            yield stretch
            stretch = []
        stretch.append(page)
    if stretch:
        yield stretch


class PageFile:
    def __init__(self, storage: Storage, note: CheckpointNote) -> None:
        self.note = note
        # The same bytes, made again from the changelogs once the file has failed.
        self.stand_in: TemporaryBytes | None = None
        self._storage = storage
        self._requests = 0

    @cached_property
    def contents(self) -> bytes | None:
        """None if the file is of no use."""
        note = self.note
        try:
            digest = bytes.fromhex(note.digest.removeprefix("sha256:"))
            return next(self.read([Page(note.contents, note.size - note.contents, digest)]))
        except (PageError, ValueError):
            return None

    def read(self, pages: Sequence[Page]) -> Iterator[bytes]:
        for stretch in _stretches(pages):
            start = stretch[0].start
            data = io.BytesIO(self._range(start, stretch[-1].start + stretch[-1].size - start))
            for page in stretch:
                if hashlib.sha256(content := data.read(page.size)).digest() != page.digest:
                    raise self._failure("is damaged")
                yield content

    def _range(self, start: int, length: int) -> bytes:
        if self.stand_in:
            return self.stand_in.read(start, length)
        self._requests += 1
        try:
            if self._requests == self.note.size // _BYTES_PER_REQUEST + 3:
                self._storage.expect([self.note.file])
            return b"".join(self._storage.read(self.note.file, start, length))
        except FileNotFoundError:
            raise PageError from None
        except OSError as error:
            raise self._failure(f"can't be read ({error.strerror})") from None

    def _failure(self, what: str) -> PageError:
        logging.getLogger("tagledger").warning(
            "%s %s, so the changelogs are read instead. Delete it, and a later run writes another.",
            self._storage.locate(self.note.file),
            what,
        )
        return PageError()
