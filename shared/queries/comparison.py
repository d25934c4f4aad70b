"""The net difference between two points, as `diff` gives it, a page at a time from the index.

Most entities change once between two points, and that change is their difference. Only the others are
worked out, into the table `netted`.
"""

from collections import defaultdict
from typing import NamedTuple

from ..format.model import OPS, Counts, Op
from .diff import Difference, between
from .index import ACCOMPANIED, NET_OP, Index
from .listings import Listing, Window, last_at, page_of, page_of_matches, visible
from .outline import Cut

_UNDONE: dict[Op, Op] = {"insert": "remove", "remove": "insert"}
# Up to this, sorting the rows is quicker than looking for them in an index that has the order.
_MOST_SORTED = 20_000


class Narrowing(NamedTuple):
    """An empty value lets everything through."""

    collection: str = ""
    source: str = ""
    op: str = ""
    text: str = ""


class Comparison:
    def __init__(self, index: Index, first: Cut, second: Cut) -> None:
        self._index, self._first, self._second = index, first, second
        self._low, self._high = sorted(index.last_change(cut.end) for cut in (first, second))
        self._backwards = second.end < first.end
        self._last_in_span = f"seq > {self._low} AND seq <= {self._high} AND next > {self._high}"
        self._by_date = bool(first.left_out or second.left_out)
        self._single = "0" if self._by_date else f"{self._last_in_span} AND prev <= {self._low}"

    def _net(self) -> None:
        index, first, second = self._index, self._first, self._second
        if index.netted == (first, second):
            return
        if self._by_date:
            keys = f"""SELECT DISTINCT collection, id FROM changes NOT INDEXED
                WHERE ({visible(index, first)}) != ({visible(index, second)})"""
        else:
            keys = f"""SELECT collection, id FROM changes INDEXED BY repeated
                WHERE prev > 0 AND prev > {self._low} AND {self._last_in_span}"""
        index.netted = None
        index.rows("DELETE FROM netted")
        index.rows(
            f"""INSERT INTO netted SELECT max(coalesce(old.seq, 0), coalesce(new.seq, 0)), keys.collection,
                keys.id, {NET_OP} AS net, iif(new.digest IS NULL, old.source, new.source), old.seq, new.seq
            FROM ({keys}) AS keys
            LEFT JOIN changes AS old ON old.seq = {last_at(index, first, "keys")}
            LEFT JOIN changes AS new ON new.seq = {last_at(index, second, "keys")} WHERE net IS NOT NULL"""
        )
        index.netted = first, second

    def _turned(self, op: Op) -> Op:
        return _UNDONE.get(op, op) if self._backwards else op

    def _of_source(self, source: str, *, single: bool) -> str:
        if not source:
            return "1"
        if single and self._backwards:  # Going back, an entity ends up with its earlier owner.
            earlier = "(SELECT old.source FROM changes AS old WHERE old.seq = changes.prev)"
            return f"iif(op = 'insert', source, {earlier}) = :source"
        return "source = :source"

    def _singles(self, collection: str, op: Op, source: str, recorded: int) -> int:
        """`recorded` is the number of all such changes between the points."""
        if self._by_date or not recorded:
            return 0
        alike = f"collection = :collection AND op = :op AND seq > {self._low} AND seq <= {self._high}"
        if source:
            query = f"""SELECT count(*) FROM changes INDEXED BY by_op
                WHERE {alike} AND {self._single} AND {self._of_source(source, single=True)}"""
        else:  # A large first import has few exceptions.
            query = f"""SELECT {recorded} - count(*) FROM changes INDEXED BY accompanied
                WHERE {alike} AND {ACCOMPANIED} AND NOT ({self._single})"""
        return self._index.rows(query, {"collection": collection, "op": op, "source": source})[0][0]

    def tally(self, source: str) -> dict[str, Counts]:
        """Of those collections that differ."""
        counts: defaultdict[str, Counts] = defaultdict(lambda: dict.fromkeys(OPS, 0))
        for (name, op), recorded in self._index.recorded(
            *sorted([self._first.end, self._second.end])
        ).items():
            counts[name][self._turned(op)] = self._singles(name, op, source, recorded)
        others = f"""SELECT collection, op, count(*) FROM netted
            WHERE {self._of_source(source, single=False)} GROUP BY 1, 2"""
        with self._index.lock:
            self._net()
            for name, op, count in self._index.rows(others, {"source": source}):
                counts[name][op] += count
        return {name: each for name, each in sorted(counts.items()) if any(each.values())}

    def page(self, tally: dict[str, Counts], only: Narrowing, window: Window) -> Listing[Difference]:
        """Sorted by `id` or `recorded`. The tally is that of the same source."""
        names = [name for name in tally if only.collection in ("", name)]
        ops: list[Op] = [op for op in OPS if only.op in ("", op) and any(tally[name][op] for name in names)]
        total = sum(tally[name][op] for name in names for op in ops)
        if not total:
            return Listing([], 0)
        values = {f"c{n}": name for n, name in enumerate(names)}
        within = f"collection IN ({', '.join(f':{key}' for key in values)})"
        values["source"] = only.source

        def query(singles: str, others: str, also: str = "1") -> str:
            first = f"""SELECT seq, collection, id, {"seq, prev" if self._backwards else "prev, seq"}
                FROM {singles} WHERE {within} AND op IN ({str([*map(self._turned, ops)])[1:-1]})
                AND {self._single} AND {self._of_source(only.source, single=True)} AND {also}"""
            second = f"""SELECT seq, collection, id, old, new FROM {others} WHERE {within}
                AND op IN ({str(ops)[1:-1]}) AND {self._of_source(only.source, single=False)} AND {also}"""
            # Merging doubles the cost of each row that a far page passes over.
            return (
                f"{first} UNION ALL {second}" if self._index.rows("SELECT 1 FROM netted LIMIT 1") else first
            )

        order = ["collection", "id"] if window.sort == "id" else ["seq"]
        with self._index.lock:
            self._net()
            if only.text:
                tables = (f"words CROSS JOIN {table} ON seq = words.rowid" for table in ("changes", "netted"))
                span = f"words.rowid BETWEEN {0 if self._by_date else self._low} AND {self._high}"
                matching = query(*tables, also=f"words MATCH :words AND {span}")
                found = page_of_matches(self._index, matching, values, order, window, only.text)
            else:
                in_order = "INDEXED BY by_id" if window.sort == "id" else "NOT INDEXED"
                way = "INDEXED BY by_op" if total <= _MOST_SORTED or self._by_date else in_order
                found = page_of(self._index, query(f"changes {way}", "netted"), values, order, window, total)
        numbers = [seq for row in found.items for seq in row[3:] if seq]
        changes = dict(zip(numbers, self._index.load(numbers), strict=True))
        pairs = (between(changes.get(old), changes.get(new)) for *_, old, new in found.items)
        return Listing([*filter(None, pairs)], found.total, capped=found.capped)
