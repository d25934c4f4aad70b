"""The file that holds a checkpoint: a sequence of pages, followed by a table of contents.

A trailer has the digest of the table, and the table has the digest of each page. So any page can be fetched
and verified alone. What the pages hold is defined in `shared/state`.
"""

import hashlib
import io
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..format.model import CheckpointRef
from ..records.spool import TemporaryBytes
from .changelog import format_digest
from .storage import Storage

# A request to a bucket takes about as long as reading this many bytes from it.
_BYTES_PER_REQUEST = 2_000_000
_MAX_BYTES_PER_READ = 8_000_000


class Page(NamedTuple):
    """The offset, the length and the SHA-256 digest of one page in a checkpoint file."""

    start: int
    size: int
    digest: bytes

    @property
    def end(self) -> int:
        return self.start + self.size


class PageError(Exception):
    """A checkpoint file is gone or unreadable, or one of its pages doesn't match its digest."""


class PageWriter:
    """A writer that passes the pages of a checkpoint file to `write`, and keeps track of their offsets."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._size = 0

    def add(self, data: bytes) -> Page:
        """Append a page, and return its entry for the table of contents."""
        self._write(data)
        self._size += len(data)
        return Page(self._size - len(data), len(data), hashlib.sha256(data).digest())

    def finish(self, contents: bytes, file: str, run: int) -> CheckpointRef:
        """Append the table of contents, and return the reference for a trailer. `file` is the file's name."""
        start = self.add(contents).start
        return CheckpointRef(file, run, self._size, start, format_digest(hashlib.sha256(contents)))


class PageFile:
    """A reader that fetches the pages of a checkpoint file, and verifies each."""

    def __init__(self, storage: Storage, ref: CheckpointRef) -> None:
        self.ref = ref
        # Once the file has failed, the caller can make the same bytes again from the changelogs and put them
        # here. They are then read in place of the file.
        self.replacement: TemporaryBytes | None = None
        self._storage = storage
        self._requests = 0

    @cached_property
    def contents(self) -> bytes | None:
        """Return the verified table of contents, or None if it can't be read or is damaged."""
        ref = self.ref
        try:
            digest = bytes.fromhex(ref.digest.removeprefix("sha256:"))
            return next(self.read([Page(ref.contents_offset, ref.size - ref.contents_offset, digest)]))
        except (PageError, ValueError):
            return None

    def read(self, pages: Sequence[Page]) -> Iterator[bytes]:
        """Yield the bytes of each page. Raise PageError at the first that is unreadable or damaged."""
        for group in _group_adjacent(pages):
            start = group[0].start
            data = io.BytesIO(self._read_range(start, group[-1].end - start))
            for page in group:
                content = data.read(page.size)
                if hashlib.sha256(content).digest() != page.digest:
                    self._warn("is damaged")
                    raise PageError
                yield content

    def _read_range(self, start: int, length: int) -> bytes:
        """Return unverified bytes of the file or of its replacement, or raise PageError.

        A missing file gives no warning, since a later run may have deleted an old checkpoint.
        """
        if self.replacement:
            return self.replacement.read(start, length)
        self._requests += 1
        try:
            # Once the requests have cost as much as the whole file would, the storage may fetch all of it.
            # The first two are always made singly: one for the table of contents, and one for some pages.
            if self._requests == self.ref.size // _BYTES_PER_REQUEST + 3:
                self._storage.expect([self.ref.file])
            return b"".join(self._storage.read(self.ref.file, start, length))
        except FileNotFoundError:
            raise PageError from None
        except OSError as error:
            self._warn(f"can't be read ({error.strerror})")
            raise PageError from None

    def _warn(self, description: str) -> None:
        advice = "so the changelogs are read instead. Delete it, and a later run writes another."
        location = self._storage.locate(self.ref.file)
        logging.getLogger("tagledger").warning("%s %s, %s", location, description, advice)


def _group_adjacent(pages: Iterable[Page]) -> Iterator[list[Page]]:
    """Yield the pages in groups that lie side by side in the file, so that one request fetches a group."""
    group: list[Page] = []
    for page in pages:
        if group and (page.start != group[-1].end or page.start - group[0].start > _MAX_BYTES_PER_READ):
            yield group
            group = []
        group.append(page)
    if group:
        yield group
