"""The embedded store. An import is one transaction, whose write lock is also the lease."""

import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import groupby
from typing import Any

import msgspec

from ...shared.errors import OperationError
from ...shared.records.settings import IdType, Index
from .base import (
    APPLICATION,
    IMPORTS,
    POSITIONS,
    REVISIONS,
    UNMARKED,
    Audit,
    Batch,
    Clash,
    Owner,
    Position,
    RevisionRow,
    Stored,
    ValueTakenError,
    Write,
    index_name,
    reading_positions,
    unwanted_indexes,
)
from .sqlite_file import SqliteFile, quoted
from .sqlite_rows import (
    BOTH_LINES,
    IS_UNMARKED,
    LOG,
    NO_COPY,
    SOURCE,
    encode,
    holds,
    marking,
    read_back,
    to_json,
    with_their_fields,
)
from .sqlite_unique import insert_or_name_clash, taken_out
from .tally import Mark, mark_of

_IDS_PER_QUERY = 900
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
        self._log = ""

    def close(self) -> None:
        self.file.close()

    @property
    def _db(self) -> sqlite3.Connection:
        return self.file.connection

    def _select(self, columns: str, table: str, rest: str = "", values: Sequence[Any] = ()) -> Iterable[Any]:
        """Reading never creates the file, and a table that isn't there is empty."""
        if not self.file.exists():
            return ()
        try:
            return self._db.execute(f"SELECT {columns} FROM {quoted(table)} {rest}", values)
        except sqlite3.OperationalError as error:
            if str(error).startswith("no such table"):
                return ()
            raise

    def _one(self, columns: str, table: str, rest: str = "", values: Sequence[Any] = ()) -> Any:
        return next(iter(self._select(columns, table, rest, values)), [None])[0]

    def positions(self) -> dict[str, Position]:
        with reading_positions(self.label):
            return {
                log: msgspec.json.decode(doc, type=Position)
                for log, doc in self._select("_id, doc", POSITIONS)
            }

    def scan(
        self, collection: str, log: str, after: str = "", until: str | None = None
    ) -> Iterator[tuple[str, bytes]]:
        upper, bounds = ("", [after]) if until is None else ("AND _id <= ?", [after, until])
        rest, values = f"WHERE _id > ? {upper} AND {LOG} = ?", [*bounds, log]
        return iter(self._select(f"_id, {BOTH_LINES}", collection, rest, values))

    def documents(self, collection: str, log: str) -> Iterator[Stored]:
        rest = f"WHERE typeof(_id) = 'text' AND ({LOG} = ? AND {NO_COPY} OR {IS_UNMARKED})"
        return map(Stored._make, self._select(f"_id, 'string', {BOTH_LINES}", collection, rest, [log]))

    def unmarked_ids(self, collection: str, id_type: IdType) -> Iterator[str]:
        rest = f"WHERE typeof(_id) = 'text' AND {IS_UNMARKED}"
        return (
            name for (name,) in (() if self.unfit([collection]) else self._select("_id", collection, rest))
        )

    def owners(self, collection: str, ids: Sequence[str], id_type: IdType = "string") -> dict[str, Owner]:
        if not list(self._select("1", collection, "LIMIT 1")):
            return {}
        rows = self._by_ids(f"_id, {IS_UNMARKED}, {NO_COPY}, {LOG}, {SOURCE}", collection, ids)
        return {
            entity_id: UNMARKED if is_unmarked else Owner(log, source) if log and is_no_copy else APPLICATION
            for entity_id, is_unmarked, is_no_copy, log, source in rows
        }

    def _by_ids(self, columns: str, table: str, ids: Sequence[str]) -> Iterator[Any]:
        for start in range(0, len(ids), _IDS_PER_QUERY):
            some = ids[start : start + _IDS_PER_QUERY]
            yield from self._select(columns, table, f"WHERE _id IN ({','.join('?' * len(some))})", some)

    def census(self, collection: str, log: str) -> dict[str, int]:
        return dict(
            self._select(
                f"{SOURCE}, count(*)", collection, f"WHERE {LOG} = ? AND {NO_COPY} GROUP BY 1", [log]
            )
        )

    def count(self, collection: str, log: str) -> int:
        if self.unfit([collection]):
            return 0
        return self._one("count(*)", collection, f"WHERE _id > '' AND {LOG} = ? AND {NO_COPY}", [log]) or 0

    def mark(self, collection: str) -> Mark:
        """SQLite keeps no count, but adds it up from the pages of the smallest index, reading no row."""
        newest = None
        with suppress(sqlite3.OperationalError):  # The application may have made it WITHOUT ROWID.
            newest = self._one("rowid || _id", collection, "ORDER BY rowid DESC LIMIT 1")
        return mark_of(self._one("count(*)", collection) or 0, newest)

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
        if not collations and self._one(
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
        named = (
            f"AND ?3 IN ({_field('revision')}, {_field('commit')})" if revision else "ORDER BY _id LIMIT ?3"
        )
        rest = f"WHERE {LOG} = ?1 AND {_field('source')} = ?2 {named}"
        rows = self._select(
            ", ".join(map(_field, RevisionRow._fields)), REVISIONS, rest, [log, source, revision or 1]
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
        rows = self._select("doc", IMPORTS, f"WHERE {_field('log')} = ? ORDER BY rowid DESC", [log])
        return [msgspec.json.decode(doc, type=Audit) for (doc,) in rows]

    @contextmanager
    def lease(self, log: str, seconds: float) -> Generator["SqliteStore"]:
        self._log = log
        positions = self.positions().values()
        # Release 1.0.0, whose positions have no summary, put its files in WAL mode.
        if positions and not any(position.summary for position in positions):
            ours = {name.lower() for position in positions for name in position.claimed_collections}
            self.file.leave_wal_mode(unless_other_than=ours | {POSITIONS, REVISIONS, IMPORTS})
        with self.file.transaction(seconds, has_readers=bool(positions)):
            yield self

    def _create(self, table: str) -> None:
        columns = "_id TEXT PRIMARY KEY NOT NULL, doc TEXT NOT NULL, _origin TEXT"
        self._db.execute(f"CREATE TABLE IF NOT EXISTS {quoted(table)} ({columns})")

    def save_position(self, position: Position, audit: Audit | None = None) -> None:
        self._put(POSITIONS, position.log, position)
        if audit:
            number = self._one("max(rowid)", IMPORTS) or 0
            self._put(IMPORTS, f"{audit.log}/{number + 1:08}", audit)

    def _put(self, table: str, key: str, row: object) -> None:
        self._create(table)
        self._db.execute(f"REPLACE INTO {table} (_id, doc) VALUES (?, ?)", [key, to_json(row).decode()])

    def write(self, collections: Sequence[str], batches: Iterable[Batch]) -> None:
        for collection in collections:
            self._create(collection)
        # Those whose value under a unique index is taken, perhaps by a row that is yet to change.
        put_off: Batch = []
        for batch in batches:
            for (collection, mode), run in groupby(batch, _kind):
                listed = list(run)
                if mode == "remove":
                    self._remove(collection, listed)
                    continue
                if mode != "insert":
                    listed = self._with_their_fields(listed)
                if not self._upsert(listed):
                    put_off += [item for item in listed if not self._upsert([item])]
        self._write_put_off(put_off)

    def _with_their_fields(self, batch: Batch) -> Batch:
        """The import holds the write lock, so nothing can change between this and the write."""
        first = batch[0][0]
        if (ours := first.layout.fields) is None:
            return batch
        old = dict(self._by_ids("_id, doc", first.collection, [write.id for write, _ in batch]))
        return [(write, with_their_fields(data, old.get(write.id), ours)) for write, data in batch]

    def _remove(self, collection: str, batch: Batch) -> None:
        statement = f"DELETE FROM {quoted(collection)} WHERE _id = ? AND {_is_ours(batch[0][0], '?')}"
        self._db.executemany(statement, [(write.id, self._log) for write, _ in batch])

    def _upsert(self, batch: Batch) -> bool:
        """Of one collection and mode. Returns False, having done a part, if a unique index refuses."""
        first, log = batch[0][0], "json_extract(excluded._origin, '$.log')"
        collection, ours = first.collection, "" if first.mode == "adopt" else f"WHERE {_is_ours(first, log)}"
        # Without OR ABORT, a constraint's own ON CONFLICT REPLACE would delete the other row.
        statement = (
            f"INSERT OR ABORT INTO {quoted(collection)} (_id, _origin, doc) VALUES (?, ?, ?) "
            f"ON CONFLICT (_id) DO UPDATE SET doc = excluded.doc, _origin = excluded._origin {ours}"
        )
        rows = [(write.id, *data.decode().split("\n")) for write, data in batch]
        try:
            written = self._db.executemany(statement, rows).rowcount
        except sqlite3.IntegrityError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_CONSTRAINT_UNIQUE:
                return False
            raise
        if written < len(rows):
            raise sqlite3.IntegrityError(f"an id in `{collection}` is taken by a row that isn't ours")
        return True

    def _write_put_off(self, batch: Batch) -> None:
        """SQLite checks row by row, so rows that trade values all give theirs up before any takes one."""
        for write, _ in batch:
            self._db.execute(
                f"UPDATE OR IGNORE {quoted(write.collection)} SET doc = '{{}}' WHERE _id = ?", [write.id]
            )
        self._write_anew([item for item in batch if not self._upsert([item])])

    def _write_anew(self, batch: Batch) -> None:
        """The last resort, since a deletion sets off the application's triggers. It also names a clash."""
        rows = [taken_out(self._db, write.collection, write.id) for write, _ in batch]
        for (write, data), row in zip(batch, rows, strict=True):
            origin, doc = data.decode().split("\n")
            if found := insert_or_name_clash(
                self._db, write.collection, row | {"_id": write.id, "_origin": origin, "doc": doc}
            ):
                raise ValueTakenError(self.label, write, *found)

    def untangled(self, writes: list[Write]) -> None:
        """`write` has seen to that."""

    def drop_indexes(self, collection: str, keep: list[Index]) -> None:
        names = [name for (name,) in self._db.execute("SELECT name FROM pragma_index_list(?)", [collection])]
        # Release 1.0.0 looked for these fields in `doc`, under the same name.
        keep = [index for index in keep if not self._is_misplaced(collection, index)]
        for name in unwanted_indexes(collection, names, keep):
            self._db.execute(f"DROP INDEX {quoted(name)}")

    def _is_misplaced(self, collection: str, index: Index) -> bool:
        rest = "WHERE name = ? AND instr(sql, 'json_extract(doc, ''$._origin')"
        return any(field.partition(".")[0] == "_origin" for field in index.paths) and bool(
            self._one("1", "sqlite_master", rest, [index_name(collection, index)])
        )

    def create_index(self, collection: str, index: Index) -> str | None:
        """SQLite's text and spatial indexes are tables of their own, so those are not built."""
        if index.type:
            return None
        kind, name = "UNIQUE INDEX" if index.unique else "INDEX", quoted(index_name(collection, index))
        columns = ", ".join(
            _field(path) + ("" if path == field else " DESC")
            for path, field in zip(index.paths, index.fields, strict=True)
        )
        try:
            self._db.execute(f"CREATE {kind} IF NOT EXISTS {name} ON {quoted(collection)} ({columns})")
        except sqlite3.IntegrityError:
            return "two rows share a value"
        return None


def _kind(item: tuple[Write, bytes]) -> tuple[str, str]:
    write = item[0]
    return write.collection, write.mode


def _is_ours(write: Write, log: str) -> str:
    return f"({LOG} = {log} OR {IS_UNMARKED})" if write.takes_unmarked else f"{LOG} = {log}"


def _field(dotted: str) -> str:
    """Spelled as a query would spell it, since SQLite matches an index by its expression's text."""
    if dotted in ("_id", "_origin"):
        return dotted
    column = "_origin" if dotted.startswith("_origin.") else "doc"
    keys = dotted.removeprefix("_origin.").split(".")
    path = ".".join(key if key.isidentifier() else f'"{key}"' for key in keys)
    return "json_extract({}, '$.{}')".format(column, path.replace("'", "''"))
