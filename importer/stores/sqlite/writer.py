"""Writing to SQLite, inside the import's transaction."""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import groupby

from ....shared.records.settings import Index
from ..base import (
    IMPORTS,
    POSITIONS,
    Audit,
    Batch,
    Position,
    ValueTakenError,
    Write,
    index_name,
    unwanted_indexes,
)
from .file import SqliteFile, quoted
from .rows import IS_UNMARKED, LOG, field, to_json, with_their_fields
from .unique import insert_or_name_clash, taken_out


class SqliteWriter:
    def __init__(self, file: SqliteFile, log: str, label: str) -> None:
        self._file = file
        self._db = file.connection
        self._log = log
        self._label = label

    def _create(self, table: str) -> None:
        columns = "_id TEXT PRIMARY KEY NOT NULL, doc TEXT NOT NULL, _origin TEXT"
        self._db.execute(f"CREATE TABLE IF NOT EXISTS {quoted(table)} ({columns})")

    def save_position(self, position: Position, audit: Audit | None = None) -> None:
        self._put(POSITIONS, position.log, position)
        if audit:
            number = self._file.one("max(rowid)", IMPORTS) or 0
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
        old = dict(self._file.by_ids("_id, doc", first.collection, [write.id for write, _ in batch]))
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
                raise ValueTakenError(self._label, write, *found)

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
        return any(path.partition(".")[0] == "_origin" for path in index.paths) and bool(
            self._file.one("1", "sqlite_master", rest, [index_name(collection, index)])
        )

    def create_index(self, collection: str, index: Index) -> str | None:
        """SQLite's text and spatial indexes are tables of their own, so those are not built."""
        if index.type:
            return None
        kind, name = "UNIQUE INDEX" if index.unique else "INDEX", quoted(index_name(collection, index))
        columns = ", ".join(
            field(path) + ("" if path == spelled else " DESC")
            for path, spelled in zip(index.paths, index.fields, strict=True)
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
