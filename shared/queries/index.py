"""Every change of a log in an SQLite database that has no name, and so ends with the process."""

import sqlite3
from bisect import bisect_right
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

from ..errors import OperationError
from ..format.model import START, Change, Op, Place, Point, RevisionHead
from ..log.chain import Log
from ..state.entry import Entry, Opening, follow_problems
from .names import readable_name
from .problems import ProblemHistory

# What two rows, `old` and `new`, amount to: `classify_change` in SQL. Either can be missing.
NET_OP = """CASE
    WHEN old.digest IS NULL THEN iif(new.digest IS NULL, NULL, 'insert')
    WHEN new.digest IS NULL THEN 'remove'
    WHEN old.digest != new.digest THEN 'update'
    WHEN (old.source, old.file) != (new.source, new.file) THEN 'move' END"""

# Whether a change has others to the same entity.
ACCOMPANIED = "(prev > 0 OR next < 1000000000000000)"

_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -100000;
-- `seq` counts the changes in the log's order. `prev` and `next` are the entity's neighbouring ones.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY, point INT, op TEXT, collection TEXT, id TEXT, name TEXT COLLATE NOCASE,
    source TEXT, tag TEXT, file TEXT, action TEXT, digest INT, prev INT, next INT DEFAULT 1e15
);
CREATE INDEX by_id ON changes (collection, id, seq, prev, next, op);
CREATE INDEX by_name ON changes (collection, name, seq, next, op);
CREATE INDEX by_op ON changes (collection, op, seq, prev, next, source);
CREATE INDEX accompanied ON changes (collection, op, seq, prev, next) WHERE {ACCOMPANIED};
CREATE INDEX repeated ON changes (seq, prev, next) WHERE prev > 0;
CREATE TABLE docs (seq INTEGER PRIMARY KEY, doc BLOB);
CREATE VIRTUAL TABLE words USING fts5 (title, body, content = '', columnsize = 0);
CREATE TABLE netted (
    seq INTEGER PRIMARY KEY, collection TEXT, id TEXT, op TEXT, source TEXT, old INT, new INT
);
"""
_INSERT = """INSERT INTO changes
    (seq, point, op, collection, id, name, source, tag, file, action, digest, prev)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11,
    coalesce((SELECT max(seq) FROM changes WHERE collection = ?4 AND id = ?5), 0))"""
# For the rows after :done, in this order.
_LINKING = (
    """UPDATE changes SET next = new.seq FROM changes AS new NOT INDEXED
    WHERE new.seq > :done AND changes.seq = new.prev""",
    # A removal is found by what it removed. The letter of an escape would join the word after it.
    r"""INSERT INTO words (rowid, title, body)
    SELECT new.seq, told.id || ' ' || told.name, told.file || ' ' ||
        replace(replace(replace(CAST(doc AS TEXT), '\\', ' '), '\n', ' '), '\t', ' ')
    FROM changes AS new JOIN changes AS told ON told.seq = iif(new.op = 'remove', new.prev, new.seq)
    JOIN docs ON docs.seq = told.seq WHERE new.seq > :done""",
    # A change whose `op` isn't its net effect becomes its own `prev`, so that every comparison works it out.
    f"""UPDATE changes SET prev = seq WHERE seq IN (
        SELECT new.seq FROM changes AS new LEFT JOIN changes AS old ON old.seq = new.prev
        WHERE new.seq > :done AND new.op IS NOT {NET_OP})""",
)


class Index:
    """One thread extends it, while others ask about the points that it covers."""

    def __init__(self) -> None:
        # Held by whoever needs several statements to see the same rows.
        self.lock = RLock()
        self.end = START
        self.changes = 0
        self.mended: list[ProblemHistory] = []
        # The two points whose differences the table `netted` holds.
        self.netted: object = None
        self._still_open: dict[str, Opening] = {}
        self._heads: dict[int, tuple[RevisionHead, int]] = {}
        self._points, self._last_changes = [START], [0]
        self._database = sqlite3.connect("", check_same_thread=False)
        with self._using() as database:
            database.executescript(_SCHEMA)

    @contextmanager
    def _using(self) -> Generator[sqlite3.Connection]:
        try:
            with self.lock, self._database:
                yield self._database
        except sqlite3.ProgrammingError:
            raise OperationError("The log was replaced while this page was made. Reload it.") from None
        except sqlite3.OperationalError as error:
            raise OperationError(
                f"Can't keep the index in the temporary folder: {error}. The log is intact. Make room there, "
                "or name another with TMPDIR. SQLite must be 3.33 or newer, with FTS5."
            ) from None

    def close(self) -> None:
        with self.lock:
            self._database.close()

    def extend(self, log: Log) -> None:
        """Up to the head, which descends from `end`. After a failure the index is of no use."""
        for section in log.sections(self.end):
            self._heads[section.point.number] = section.revision, section.point.run
            for batch in section.batches():
                self._add(section.point, batch)
            self._last_changes.append(self.changes)
            self._points.append(section.point)
            self.mended += [
                ProblemHistory.of(each, section.revision)
                for each in follow_problems(self._still_open, Entry.of(section))
            ]
        if self.end == START:  # Most pages walk this, so it should be in the cache, and not the last records.
            self.rows("SELECT count(id) FROM changes INDEXED BY by_id")
        self.end = log.end

    def _add(self, point: Point, batch: list[Change]) -> None:
        docs = [(seq, bytes(change.doc)) for seq, change in enumerate(batch, self.changes + 1)]
        number = point.number
        rows = [
            (seq, number, c.op, c.collection, c.id, readable_name(doc), *c.place, c.action, _digest(doc))
            for (seq, doc), c in zip(docs, batch, strict=True)
        ]
        with self._using() as database:
            database.executemany("INSERT INTO docs VALUES (?, ?)", docs)
            database.executemany(_INSERT, rows)
            for statement in _LINKING:
                database.execute(statement, {"done": self.changes})
        self.changes += len(batch)

    def last_change(self, point: Point) -> int:
        """Its `seq`, or 0."""
        return self._last_changes[bisect_right(self._points, point) - 1]

    def recorded(self, start: Point, end: Point) -> Counter[tuple[str, Op]]:
        """The changes between two points, by collection and operation."""
        counts = Counter[tuple[str, Op]]()
        for point in self._points[bisect_right(self._points, start) : bisect_right(self._points, end)]:
            for name, each in self._heads[point.number][0].counts.items():
                for op, count in each.items():
                    counts[name, op] += count
        return counts

    def rows(self, query: str, values: Mapping[str, object] | None = None) -> list[Any]:
        with self._using() as database:
            return database.execute(query, values or {}).fetchall()

    def load(self, numbers: Sequence[int]) -> Iterator[Change]:
        """The changes with these `seq`, in this order."""
        for op, collection, entity_id, source, tag, file, doc, action, point in self.rows(
            """SELECT op, collection, changes.id, source, tag, file, doc, action, point
            FROM json_each(:numbers) CROSS JOIN changes ON changes.seq = value JOIN docs USING (seq)""",
            {"numbers": str(list(numbers))},
        ):
            yield Change(
                op, collection, entity_id, Place(source, tag, file), doc, action, *self._heads[point]
            )


def _digest(doc: bytes) -> int | None:
    """Python's own hash is keyed anew in each process, which the index doesn't outlive."""
    return hash(doc) if doc else None
