"""A Fold -> a checkpoint's bytes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

import msgspec

from ..format.model import Change, Place, Point
from ..log.pages import PageWriter
from .checkpoint import Numbers
from .fold import Fold
from .layout import NO_PAGE, Contents, Key, Listing, Table, encode, encode_entities

T = TypeVar("T")

# Small enough to fetch for one entity's sake, and large enough to keep the table of contents short.
ITEMS_PER_PAGE = 1000
_RECORD_BYTES_PER_PAGE = 250_000


def _cut(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while some := list(islice(remaining, ITEMS_PER_PAGE)):
        yield some


def _entity_pages(changes: Iterable[Change]) -> Iterator[list[Change]]:
    page: list[Change] = []
    size = 0
    for change in changes:
        page.append(change)
        size += len(change.doc)
        if size > _RECORD_BYTES_PER_PAGE or len(page) == ITEMS_PER_PAGE:
            yield page
            page, size = [], 0
    if page:
        yield page


def _table(writer: PageWriter, rows: Iterable[tuple[Key, Numbers | list[int]]]) -> Table[Key]:
    table = Table[Key]()
    for some in _cut(rows):
        table.firsts.append(some[0][0])
        table.pages.append(writer.add(encode(dict(some))))
    return table


def _trails(fold: Fold, collection: str) -> Iterator[tuple[str, Numbers]]:
    """Each id in order, with the runs that changed it: the old checkpoint's, and those since."""
    entities = fold.entities[collection]
    recent, earlier = entities.recent, entities.earlier_runs
    changed, taken = sorted(recent), 0
    for old in fold.checkpoint.ids(collection).all_pages() if fold.checkpoint else ():
        start, taken = taken, bisect_right(changed, next(reversed(old)))
        for name in sorted(old.keys() | changed[start:taken]) if taken > start else old:
            since = (*earlier.get(name, ()), recent[name].run) if name in recent else ()
            yield name, old.get(name, ())[1:] + since
    for name in islice(changed, taken, None):
        yield name, (*earlier[name], recent[name].run) if name in earlier else (recent[name].run,)


def _id_rows(
    trails: Iterable[tuple[str, Numbers]], ids: list[str], pages: list[int]
) -> Iterator[tuple[str, Numbers]]:
    """`ids` are those that are live, and `pages` their pages. A dict of them would take twice the memory."""
    pages.sort(key=partial(next, iter(ids)), reverse=True)
    ids.sort(reverse=True)
    for name, runs in trails:
        if ids and ids[-1] == name:
            yield ids.pop(), (pages.pop(), *runs)
        else:
            yield name, (NO_PAGE, *runs)


def pack(fold: Fold, point: Point, writer: PageWriter) -> bytes:
    """Write the pages, and return the table of contents. The fold stands at `point`."""
    still_open, book = fold.ledger.findings()
    parts = (fold.ledger.summary(), still_open, list(book.notes()), fold.ledger.tags())
    summary, problems, claims, tags = (writer.add(msgspec.json.encode(part)) for part in parts)
    revisions = [writer.add(encode(some)) for some in _cut(fold.ledger.revisions())]
    contents = Contents(point, summary, problems, claims, tags, revisions, [], {})
    # By collection.
    live_ids: defaultdict[str, list[str]] = defaultdict(list)
    their_pages: defaultdict[str, list[int]] = defaultdict(list)
    places: defaultdict[str, dict[Place, list[int]]] = defaultdict(dict)
    for number, changes in enumerate(_entity_pages(fold.changes())):
        data, groups = encode_entities(changes)
        contents.entities.append(writer.add(data))
        for collection, place, ids in groups:
            live_ids[collection] += ids
            their_pages[collection] += [number] * len(ids)
            if number not in (pages := places[collection].setdefault(place, []))[-1:]:
                pages.append(number)
    for name in sorted(parts[0].changes):
        contents.collections[name] = Listing(
            sorted(set(their_pages[name])),
            _table(writer, _id_rows(_trails(fold, name), live_ids[name], their_pages[name])),
            _table(writer, sorted(places.pop(name, {}).items())),
        )
    return encode(contents)
