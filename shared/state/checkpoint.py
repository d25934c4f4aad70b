"""Reading a checkpoint: only the pages that a question needs."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec

from ..errors import LogError
from ..format.model import Change, Place, Point, RevisionHead
from ..log.pages import Page, PageError, PageFile
from ..records.spool import Spool, TemporaryBytes
from .layout import NO_PAGE, Contents, Key, Listing, Revisions, Table, decode_entities

T = TypeVar("T")

Numbers = tuple[int, ...]

_NO_LISTING = Listing()


class _TableReader(Generic[Key]):
    def __init__(self, checkpoint: "Checkpoint", table: Table[Key], rows: Any) -> None:
        self._firsts: list[Any] = table.firsts
        self._pages = table.pages
        self._read = checkpoint.read
        self._decode: Callable[[bytes], dict[Key, Numbers]] = msgspec.msgpack.Decoder(rows).decode
        self._page = cache(self._fetch)

    def _fetch(self, number: int) -> dict[Key, Numbers]:
        return self._decode(next(self._read([self._pages[number]])))

    def get(self, key: Any) -> Numbers | None:
        number = bisect_right(self._firsts, key) - 1
        return self._page(number).get(key) if number >= 0 else None

    def keys_from(self, first: Any) -> Iterator[Key]:
        for number in range(max(bisect_right(self._firsts, first) - 1, 0), len(self._pages)):
            yield from (key for key in self._page(number) if first <= key)

    def all_pages(self) -> Iterator[dict[Key, Numbers]]:
        """None of them is kept."""
        return map(self._decode, self._read(self._pages))


class Checkpoint:
    def __init__(
        self, file: PageFile, contents: Contents, spool: Spool, remake: Callable[[], TemporaryBytes]
    ) -> None:
        """`remake` gives the file's bytes from the changelogs, so a failure half-way costs only time."""
        self.file = file
        self.contents = contents
        self.point = contents.point
        self._spool = spool
        self._remake = remake
        self.ids, self._places = cache(self._id_table), cache(self._place_table)
        self._taken = cache(self._taken_table)
        # The entity pages that were looked into, and their entities by collection.
        self._loaded: set[int] = set()
        self._by_id: defaultdict[str, dict[str, Change]] = defaultdict(dict)
        self._by_place: defaultdict[tuple[str, Place], list[Change]] = defaultdict(list)

    def _listing(self, collection: str) -> Listing:
        return self.contents.collections.get(collection, _NO_LISTING)

    def _id_table(self, collection: str) -> _TableReader[str]:
        return _TableReader(self, self._listing(collection).ids, dict[str, Numbers])

    def _place_table(self, collection: str) -> _TableReader[Place]:
        return _TableReader(self, self._listing(collection).places, dict[Place, Numbers])

    def _taken_table(self, collection: str) -> _TableReader[bytes]:
        return _TableReader(self, self._listing(collection).taken, dict[bytes, Numbers])

    def read(self, pages: Sequence[Page]) -> Iterator[bytes]:
        done = 0
        try:
            for data in self.file.read(pages):
                done += 1
                yield data
        except PageError:
            if self.file.stand_in:
                raise LogError(
                    f"The checkpoint {self.file.note.file} disagrees with the changelogs. Delete it, and "
                    "run `tagledger verify`."
                ) from None
            self.file.stand_in = self._remake()
            yield from self.read(pages[done:])

    def part(self, page: Page, kind: type[T]) -> T:
        """A fresh copy."""
        return msgspec.json.decode(next(self.read([page])), type=kind)

    def revisions(self) -> Iterator[tuple[Point, RevisionHead]]:
        for data in self.read(self.contents.revisions):
            yield from msgspec.msgpack.decode(data, type=Revisions)

    def newest_revisions(self) -> Iterator[tuple[Point, RevisionHead]]:
        for data in self.read(self.contents.revisions[::-1]):
            yield from reversed(msgspec.msgpack.decode(data, type=Revisions))

    def groups(self, collection: str | None = None, *, to_keep: bool = False) -> Iterator[list[Change]]:
        """Every entity, or one collection's. With `to_keep`, the records go through the spool."""
        numbers = (
            range(len(self.contents.entities)) if collection is None else self._listing(collection).pages
        )
        return self._groups(numbers, collection, to_keep=to_keep)

    def _groups(self, numbers: Sequence[int], only: str | None, *, to_keep: bool) -> Iterator[list[Change]]:
        for data in self.read([self.contents.entities[number] for number in numbers]):
            spills = to_keep and not self._spool.takes(len(data))
            for group in decode_entities(data):
                if only in (None, group[0].collection):
                    for change in group if spills else ():
                        change.doc = self._spool.write(bytes(change.doc))
                    yield group

    def get(self, collection: str, entity_id: str) -> Change | None:
        loaded = self._by_id[collection]
        if entity_id not in loaded and (row := self.ids(collection).get(entity_id)) and row[0] != NO_PAGE:
            self._load(row[:1])
        return loaded.get(entity_id)

    def runs_of(self, collection: str, entity_id: str) -> Numbers:
        """Those that changed the entity, in order."""
        return (self.ids(collection).get(entity_id) or ())[1:]

    def at(self, collection: str, place: Place) -> Sequence[Change]:
        self._load(self._places(collection).get(place) or ())
        return self._by_place.get((collection, place), ())

    def knows_values(self, collection: str, rules: bytes) -> bool:
        return self._listing(collection).unique_rules == rules

    def near_values(self, collection: str, digests: Iterable[bytes]) -> Iterator[list[Change]]:
        """The entities that have these values under a unique index, and their neighbours."""
        pages = {page for digest in digests for page in self._taken(collection).get(digest) or ()}
        return self._groups(sorted(pages), collection, to_keep=False)

    def places_from(self, collection: str, first: Place) -> Iterator[Place]:
        return self._places(collection).keys_from(first)

    def _load(self, numbers: Numbers) -> None:
        missing = [number for number in numbers if number not in self._loaded]
        for group in self._groups(missing, None, to_keep=True) if missing else ():
            self._by_id[group[0].collection] |= {change.id: change for change in group}
            self._by_place[group[0].collection, group[0].place] += group
        self._loaded.update(missing)
