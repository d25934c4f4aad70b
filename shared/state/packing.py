"""A Fold -> a checkpoint's bytes."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby, islice
from operator import itemgetter

import msgspec

from ..failpoints import failpoint
from ..format.model import Change, Place, Point
from ..log.pages import PageWriter
from ..memory import batched
from ..records.settings import Settings
from ..records.unique import UniqueValues
from .checkpoint import Numbers
from .fold import Fold
from .layout import NO_PAGE, Contents, Key, Listing, Table, encode, encode_entities

# Small enough to fetch for one entity's sake, and large enough to keep the table of contents short.
ITEMS_PER_PAGE = 1000
_RECORD_BYTES_PER_PAGE = 250_000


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
    for some in batched(rows, ITEMS_PER_PAGE):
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


def _by_digest(taken: list[tuple[bytes, int]]) -> Iterator[tuple[bytes, list[int]]]:
    taken.sort()
    return ((digest, [page for _, page in alike]) for digest, alike in groupby(taken, itemgetter(0)))


def pack(fold: Fold, point: Point, collections: Mapping[str, Settings], writer: PageWriter) -> bytes:
    """Write the pages, and return the table of contents. The fold stands at `point`, with these settings."""
    still_open, book = fold.ledger.findings()
    parts = (fold.ledger.summary(), still_open, list(book.notes()), fold.ledger.tags())
    summary, problems, claims, tags = (writer.add(msgspec.json.encode(part)) for part in parts)
    revisions = [writer.add(encode(some)) for some in batched(fold.ledger.revisions(), ITEMS_PER_PAGE)]
    contents = Contents(point, summary, problems, claims, tags, revisions, [], {})
    # By collection.
    live_ids: defaultdict[str, list[str]] = defaultdict(list)
    their_pages: defaultdict[str, list[int]] = defaultdict(list)
    places: defaultdict[str, dict[Place, list[int]]] = defaultdict(dict)
    unique = {name: values for name in collections if (values := UniqueValues(name, collections)).rules}
    taken: dict[str, list[tuple[bytes, int]]] = {name: [] for name in unique}
    for number, changes in enumerate(_entity_pages(fold.changes())):
        data, groups = encode_entities(changes)
        contents.entities.append(writer.add(data))
        for change in changes if unique else ():
            if values := unique.get(change.collection):
                taken[change.collection] += [(each.digest, number) for each in values(change.doc)]
        for collection, place, ids in groups:
            live_ids[collection] += ids
            their_pages[collection] += [number] * len(ids)
            if number not in (pages := places[collection].setdefault(place, []))[-1:]:
                pages.append(number)
    failpoint("checkpoint.half-written")
    for name in sorted(parts[0].changes):
        contents.collections[name] = Listing(
            sorted(set(their_pages[name])),
            _table(writer, _id_rows(_trails(fold, name), live_ids[name], their_pages[name])),
            _table(writer, sorted(places.pop(name, {}).items())),
            _table(writer, _by_digest(taken.pop(name, []))),
            unique[name].rules if name in unique else b"",
        )
    return encode(contents)
