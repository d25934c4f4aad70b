"""The SQLite store: reading it. An import is one transaction, whose write lock is also the lease."""

import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import msgspec

from ....shared.errors import OperationError
from ....shared.records.settings import IdType
from ..base import (
    APPLICATION,
    IMPORTS,
    POSITIONS,
    REVISIONS,
    UNMARKED,
    Audit,
    Clash,
    Owner,
    Position,
    RevisionRow,
    Stored,
    Write,
    reading_positions,
)
from ..tally import Mark, mark_of
from .file import SqliteFile
from .rows import (
    BOTH_LINES,
    IS_UNMARKED,
    LOG,
    NO_COPY,
    SOURCE,
    encode,
    field,
    holds,
    marking,
    read_back,
)
from .writer import SqliteWriter

_ADVICE = {
    sqlite3.SQLITE_BUSY: "Retry when the other connection's transaction has finished.",
    sqlite3.SQLITE_READONLY: (
        "An import needs to write the file, its folder and any -wal, -shm or -journal file beside it. After "
        "one was killed, a user who can only read has to wait for the next."
    ),
}


@contextmanager
def open_sqlite(url: str) -> Generator["SqliteStore"]:
    try:
        with closing(SqliteStore(url)) as store:
            yield store
            store.file.require_unchanged()
    except sqlite3.Error as error:
        advice = _ADVICE.get(
            getattr(error, "sqlite_errorcode", 0) & 0xFF,
            "Check the path (an absolute one takes four slashes), its tables and the disk.",
        )
        raise OperationError(f"{url} failed: {error}. Nothing was changed. {advice}") from None


class SqliteStore:
    ignores_case = True
    takes_late_inserts = False
    has_native_ids = False
    encode = staticmethod(encode)
    decode = staticmethod(read_back)
    marking = staticmethod(marking)
    holds = staticmethod(holds)

    def __init__(self, url: str) -> None:
        self.label = url
        self.file = SqliteFile(url)

    def close(self) -> None:
        self.file.close()

    @property
    def _db(self) -> sqlite3.Connection:
        return self.file.connection

    def positions(self) -> dict[str, Position]:
        with reading_positions(self.label):
            return {
                log: msgspec.json.decode(doc, type=Position)
                for log, doc in self.file.select("_id, doc", POSITIONS)
            }

    def scan(
        self, collection: str, log: str, after: str = "", until: str | None = None
    ) -> Iterator[tuple[str, bytes]]:
        upper, bounds = ("", [after]) if until is None else ("AND _id <= ?", [after, until])
        rest, values = f"WHERE _id > ? {upper} AND {LOG} = ?", [*bounds, log]
        return iter(self.file.select(f"_id, {BOTH_LINES}", collection, rest, values))

    def documents(self, collection: str, log: str) -> Iterator[Stored]:
        rest = f"WHERE typeof(_id) = 'text' AND ({LOG} = ? AND {NO_COPY} OR {IS_UNMARKED})"
        return map(Stored._make, self.file.select(f"_id, 'string', {BOTH_LINES}", collection, rest, [log]))

    def unmarked_ids(self, collection: str, id_type: IdType) -> Iterator[str]:
        rest = f"WHERE typeof(_id) = 'text' AND {IS_UNMARKED}"
        return (
            name
            for (name,) in (() if self.unfit([collection]) else self.file.select("_id", collection, rest))
        )

    def owners(self, collection: str, ids: Sequence[str], id_type: IdType = "string") -> dict[str, Owner]:
        if not list(self.file.select("1", collection, "LIMIT 1")):
            return {}
        rows = self.file.by_ids(f"_id, {IS_UNMARKED}, {NO_COPY}, {LOG}, {SOURCE}", collection, ids)
        return {
            entity_id: UNMARKED if is_unmarked else Owner(log, source) if log and is_no_copy else APPLICATION
            for entity_id, is_unmarked, is_no_copy, log, source in rows
        }

    def census(self, collection: str, log: str) -> dict[str, int]:
        return dict(
            self.file.select(
                f"{SOURCE}, count(*)", collection, f"WHERE {LOG} = ? AND {NO_COPY} GROUP BY 1", [log]
            )
        )

    def count(self, collection: str, log: str) -> int:
        if self.unfit([collection]):
            return 0
        return (
            self.file.one("count(*)", collection, f"WHERE _id > '' AND {LOG} = ? AND {NO_COPY}", [log]) or 0
        )

    def mark(self, collection: str) -> Mark:
        """SQLite keeps no count, but adds it up from the pages of the smallest index, reading no row."""
        newest = None
        with suppress(sqlite3.OperationalError):  # The application may have made it WITHOUT ROWID.
            newest = self.file.one("rowid || _id", collection, "ORDER BY rowid DESC LIMIT 1")
        return mark_of(self.file.one("count(*)", collection) or 0, newest)

    def unfit(self, collections: Sequence[str]) -> dict[str, str]:
        if not self.file.exists():
            return {}
        return {name: flaw for name in collections if (flaw := self._flaw(name))}

    def _flaw(self, table: str) -> str | None:
        columns = {
            name.lower() for (name,) in self._db.execute("SELECT name FROM pragma_table_info(?)", [table])
        }
        if not columns:
            return None
        query = (
            "SELECT min(coll) FROM pragma_index_list(?) AS listed, pragma_index_xinfo(listed.name) AS part "
            "WHERE listed.`unique` AND NOT partial AND key GROUP BY listed.name "
            "HAVING count(*) = 1 AND lower(min(part.name)) = '_id'"
        )
        collations = {collation.upper() for (collation,) in self._db.execute(query, [table])}
        if not collations and self.file.one(
            "1", "sqlite_master", "WHERE type = 'view' AND name = ? COLLATE NOCASE", [table]
        ):
            return "is a view, which can't be written"
        if not collations or not columns >= {"doc", "_origin"}:
            return "is a table without the text key `_id` and the columns `doc` and `_origin`"
        if collations != {"BINARY"}:
            return f"has the collation `{max(collations)}` on `_id`, under which different ids can clash"
        return None

    def clashes(self, writes: Sequence[Write]) -> Iterable[Clash]:
        """A table with a collation on `_id` is unfit."""
        return ()

    def revision_rows(self, log: str, source: str, revision: str | None) -> list[RevisionRow]:
        named = f"AND ?3 IN ({field('revision')}, {field('commit')})" if revision else "ORDER BY _id LIMIT ?3"
        rest = f"WHERE {LOG} = ?1 AND {field('source')} = ?2 {named}"
        rows = self.file.select(
            ", ".join(map(field, RevisionRow._fields)), REVISIONS, rest, [log, source, revision or 1]
        )
        return [RevisionRow(*row) for row in rows]

    def scrub(self) -> None:
        self._db.execute("PRAGMA cache_spill = 1")  # Or the copy is held in memory, as an import's pages are.
        self._db.execute("VACUUM")
        (is_busy, *_) = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise OperationError(
                f"A reader keeps redacted data in the -wal file of {self.label}. "
                "Import again when it has finished."
            )

    def audits(self, log: str) -> list[Audit]:
        rows = self.file.select("doc", IMPORTS, f"WHERE {field('log')} = ? ORDER BY rowid DESC", [log])
        return [msgspec.json.decode(doc, type=Audit) for (doc,) in rows]

    @contextmanager
    def lease(self, log: str, seconds: float) -> Generator[SqliteWriter]:
        positions = self.positions().values()
        # Release 1.0.0, whose positions have no summary, put its files in WAL mode.
        if positions and not any(position.summary for position in positions):
            ours = {name.lower() for position in positions for name in position.claimed_collections}
            self.file.leave_wal_mode(unless_other_than=ours | {POSITIONS, REVISIONS, IMPORTS})
        with self.file.transaction(seconds, has_readers=bool(positions)):
            yield SqliteWriter(self.file, log, self.label)
