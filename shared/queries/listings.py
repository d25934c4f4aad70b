"""One page of a long list of entities, from the index."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from ..format.model import Change
from .index import Index
from .outline import Cut

T = TypeVar("T")

# A filter stops at so many matches, so that a word which every record has costs no more than a rare one.
MOST_MATCHES = 5000
# Sorting by a field reads every record.
MOST_SORTED_BY_FIELD = 50_000
# A shorter word would start too many others.
_SHORTEST_PREFIX = 3


class Window(NamedTuple):
    offset: int
    size: int
    sort: str
    descending: bool = False


class Listing(Generic[T]):
    def __init__(self, items: Sequence[T], total: int, *, capped: bool = False) -> None:
        self.items, self.total = items, total
        # Whether there are more matches than were looked at.
        self.capped = capped


def paged(everything: Sequence[T], window: Window, *, capped: bool = False) -> Listing[T]:
    return Listing(everything[window.offset : window.offset + window.size], len(everything), capped=capped)


def _phrases(text: str) -> list[str]:
    """FTS5 queries that want every word: first whole, then as the start of one. No text is syntax.

    Whole words are found lazily, while a start costs as much as all its matches.
    """
    words = text.replace("\0", " ").split() or [""]
    quoted = ['"{}"'.format(word.replace('"', '""')) for word in words]
    stars = ["*" * (len(word) >= _SHORTEST_PREFIX or not word.isascii()) for word in words]
    return [" ".join(quoted), " ".join(map(str.__add__, quoted, stars))]


def visible(index: Index, cut: Cut, row: str = "changes") -> str:
    """In SQL: whether the point has this change."""
    left_out = ", ".join(str(point.number) for point in cut.left_out)
    bound = f"{row}.seq <= {index.last_change(cut.end)}"
    return f"({bound} AND {row}.point NOT IN ({left_out}))" if left_out else bound


def last_at(index: Index, cut: Cut, row: str) -> str:
    """In SQL: the `seq` of the last change that the point has to that row's entity."""
    return f"""(SELECT max(seq) FROM changes AS other INDEXED BY by_id
        WHERE collection = {row}.collection AND id = {row}.id AND {visible(index, cut, "other")})"""


def _capped() -> str:
    """Without the offset, SQLite merges this with the query around it, and sorts every match."""
    return f"LIMIT {MOST_MATCHES} OFFSET 0"


def _ordered(columns: Sequence[str], descending: bool) -> str:
    return "ORDER BY " + ", ".join(f"{column} DESC" if descending else column for column in columns)


def page_of(
    index: Index, query: str, values: Mapping[str, object], order: Sequence[str], window: Window, total: int
) -> Listing[Any]:
    """A page in the second half is counted off from the end, which is nearer."""
    size, after = min(window.size, total - window.offset), max(total - window.offset - window.size, 0)
    if size <= 0:
        return Listing([], total)
    backwards = after < window.offset
    limits = f"LIMIT {size} OFFSET {after if backwards else window.offset}"
    rows = index.rows(f"{query} {_ordered(order, window.descending != backwards)} {limits}", values)
    return Listing(rows[::-1] if backwards else rows, total)


def page_of_matches(
    index: Index, query: str, values: Mapping[str, object], order: Sequence[str], window: Window, text: str
) -> Listing[Any]:
    """The query matches `:words`."""
    query = f"SELECT * FROM ({query} {_capped()}) AS changes {_ordered(order, window.descending)}"
    rows: list[Any] = []
    for words in _phrases(text):
        if len(rows) < MOST_MATCHES:
            rows = index.rows(query, {**values, "words": words})
    return paged(rows, window, capped=len(rows) == MOST_MATCHES)


def _loaded(index: Index, found: Listing[Any]) -> Listing[Change]:
    return Listing([*index.load([row[0] for row in found.items])], found.total, capped=found.capped)


def _current(index: Index, cut: Cut) -> str:
    """In SQL: whether this change is its entity's last at the point."""
    is_last = f"next > {index.last_change(cut.end)}"
    if cut.left_out:
        is_last = f"({is_last} OR changes.seq = {last_at(index, cut, 'changes')})"
    return f"{visible(index, cut)} AND {is_last}"


def entities(
    index: Index, collection: str, cut: Cut, size: int, text: str, window: Window
) -> Listing[Change]:
    """Sorted by `id`, `name`, `recorded` or `.FIELD`. `size` is what the releases' counts add up to."""
    values = {"collection": collection, "path": f'$."{window.sort[1:]}"'}
    where = f"WHERE collection = :collection AND op != 'remove' AND {_current(index, cut)}"
    field = "(SELECT json_extract(CAST(doc AS TEXT), :path) FROM docs WHERE docs.seq = changes.seq)"
    order, way = {
        "id": (["id"], "INDEXED BY by_id"),
        "name": (["name", "seq"], "INDEXED BY by_name"),
        "recorded": (["seq"], "NOT INDEXED" if size > MOST_MATCHES else "INDEXED BY by_id"),
        # Decimals are text in the log.
    }.get(window.sort, ([f"CAST({field} AS REAL)", f"{field} COLLATE NOCASE", "id"], "INDEXED BY by_id"))
    if text:
        query = f"""SELECT seq, id, name FROM words CROSS JOIN changes ON seq = words.rowid
            {where} AND words MATCH :words AND words.rowid <= {index.last_change(cut.end)}"""
        return _loaded(index, page_of_matches(index, query, values, order, window, text))
    if cut.left_out:  # A revision that is left out may have inserted what another source's then updated.
        size = index.rows(f"SELECT count(*) FROM changes INDEXED BY by_id {where}", values)[0][0]
    return _loaded(
        index, page_of(index, f"SELECT seq FROM changes {way} {where}", values, order, window, size)
    )


def changes_to(index: Index, collection: str, entity_id: str, cut: Cut) -> list[Change]:
    """Oldest first."""
    rows = index.rows(
        f"""SELECT seq FROM changes INDEXED BY by_id
        WHERE collection = :collection AND id = :id AND {visible(index, cut)} ORDER BY seq""",
        {"collection": collection, "id": entity_id},
    )
    return [*index.load([seq for (seq,) in rows])]


def search(index: Index, collections: Sequence[str], cut: Cut, text: str, window: Window) -> Listing[Change]:
    """Each entity's last change, a removal too: first the id itself, then ids and names, then other text."""
    wanted = (
        f"collection IN ({', '.join(f':c{n}' for n in range(len(collections)))}) AND {_current(index, cut)}"
    )
    values = {f"c{n}": name for n, name in enumerate(collections)} | {"id": text}
    found = dict.fromkeys(
        index.rows(f"SELECT seq FROM changes INDEXED BY by_id WHERE id = :id AND {wanted}", values)
    )
    for match in (*(f"title: ({words})" for words in _phrases(text)), *_phrases(text)):
        if len(found) < MOST_MATCHES:
            query = f"""SELECT seq FROM (SELECT seq, id FROM words CROSS JOIN changes ON seq = words.rowid
                WHERE words MATCH :words AND {wanted} {_capped()}) ORDER BY length(id), id"""
            found |= dict.fromkeys(index.rows(query, values | {"words": match}))
    listed = [*found][:MOST_MATCHES]
    return _loaded(index, paged(listed, window, capped=len(listed) == MOST_MATCHES))
