"""A prefix in a bucket as a log's storage."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress

from ..storage import Stamp
from .client import Client
from .downloads import PIECE_BYTES, Downloads
from .upload import Upload, clear_leftovers, require_conditions

# Up to this, a request costs more than its bytes.
_SMALL_BYTES = 1 << 17
_MOST_ASKED_SINGLY = 8


class Bucket:
    remote = True

    def __init__(self, scheme: str, bucket: str, prefix: str) -> None:
        self._client = Client(scheme, bucket, prefix)
        self._stamps: dict[str, Stamp] = {}
        self._downloads = Downloads(self._client.read)
        self._probed = False

    def locate(self, name: str = "") -> str:
        return f"{self._client.url}/{name}".rstrip("/")

    def identity(self) -> str:
        return self._client.identity

    def names(self, after: str = "") -> list[str]:
        """A prefix exists as soon as its bucket does, and a missing bucket is an error."""
        listed = {
            name: stamp
            for name, stamp in self._client.stamps(after).items()
            if "/" not in name and not name.startswith(".")
        }
        self._stamps = {name: stamp for name, stamp in self._stamps.items() if name <= after} | listed
        return list(listed)

    def stamp(self, name: str) -> Stamp:
        """As last listed. An object is never seen half written, so there is nothing to watch."""
        if name not in self._stamps:
            self._stamps[name] = self._client.stamp(name)
        return self._stamps[name]

    def expect(self, names: Sequence[str]) -> None:
        unlisted = [name for name in names if name not in self._stamps]
        if len(unlisted) > _MOST_ASKED_SINGLY:
            self.names(min(unlisted)[:-1])
        for name in names:
            with suppress(FileNotFoundError):  # Reading it says so.
                self._downloads.add(name, self.stamp(name))

    def read(self, name: str, start: int, length: int) -> Iterator[bytes]:
        stamp = self.stamp(name)
        end = min(start + length, stamp.size)
        if stamp.size <= _SMALL_BYTES:
            self._downloads.add(name, stamp)
        if self._downloads.has(name, stamp):
            yield from self._downloads.read(name, stamp, start, end)
            return
        # A reader that wants only a header asks for all, and stops early.
        step = _SMALL_BYTES if end == stamp.size else PIECE_BYTES
        while start < end:
            yield self._client.read(name, start, min(start + step, end))
            start, step = start + step, min(4 * step, PIECE_BYTES)

    def create(self, name: str) -> Upload:
        if not self._probed:
            require_conditions(self._client)
            self._probed = True
        self._stamps.pop(name, None)
        return Upload(self._client, name)

    def delete(self, name: str) -> None:
        self._stamps.pop(name, None)
        with suppress(FileNotFoundError):
            self._client.delete(name)

    def clear_drafts(self) -> None:
        clear_leftovers(self._client, at_once=True)

    @contextmanager
    def lock(self) -> Generator[None]:
        """There is none: of two writers, the second finds out when it publishes."""
        clear_leftovers(self._client)
        yield
