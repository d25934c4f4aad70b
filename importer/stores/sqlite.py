"""The embedded store. An import is one transaction, whose write lock is also the lease."""

import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from ...shared.errors import OperationError
from ...shared.records.fields import identified
from ...shared.records.storable import decode
from .base import (
    IMPORTS,
    POSITIONS,
    REVISIONS,
    Audit,
    Batch,
    Origin,
    Owner,
    Position,
    Write,
    index_name,
    reading_positions,
    unwanted_indexes,
)

_IDS_PER_QUERY = 900
_to_json = msgspec.json.Encoder().encode


def _from_origin(key: str) -> str:
    """The application's rows can have anything in `_origin`."""
    return f"CASE WHEN json_valid(_origin) THEN json_extract(_origin, '$.{key}') END"


_LOG, _SOURCE = _from_origin("log"), _from_origin("source")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@lru_cache(1024)
def _origin_json(origin: Origin | None) -> bytes:
    return _to_json(origin)


@contextmanager
def open_sqlite(url: str) -> Generator["SqliteStore"]:
    try:
        with closing(SqliteStore(url)) as store:
            yield store
    except sqlite3.Error as error:
        busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
        advice = (
            "Retry when the other writer has finished."
            if busy
            else "Check the path (an absolute one takes four slashes), its tables and the disk."
        )
        raise OperationError(f"{url} failed: {error}. Nothing was changed. {advice}") from None


class SqliteStore:
    ignores_case = True

    def __init__(self, url: str) -> None:
        self.label = url
        self._path = Path(url.removeprefix("sqlite:///")).expanduser().absolute()
        self._connection: sqlite3.Connection | None = None
        self._log = ""

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    @property
    def _db(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(self._path, timeout=30, isolation_level=None)
        return self._connection

    def _has(self, table: str) -> bool:
        """Asked before every read, so that reading never creates the file."""
        query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
        return self._path.exists() and self._db.execute(query, [table]).fetchone() is not None

    def _select(self, columns: str, table: str, rest: str = "", values: Sequence[Any] = ()) -> Iterable[Any]:
        return (
            self._db.execute(f"SELECT {columns} FROM {_quoted(table)} {rest}", values)
            if self._has(table)
            else ()
        )

    def positions(self) -> dict[str, Position]:
        with reading_positions(self.label):
            return {
                log: msgspec.json.decode(doc, type=Position)
                for log, doc in self._select("_id, doc", POSITIONS)
            }

    def encode(self, write: Write) -> bytes:
        doc = bytes(write.doc)
        if b'"_id"' in doc or b'"_origin"' in doc:
            record = identified(write.id, decode(doc))
            del record["_id"]
            doc = _to_json(record)
        return b"%s\n%s" % (_origin_json(write.origin), doc)

    def scan(
        self, collection: str, log: str, after: str = "", until: str | None = None
    ) -> Iterator[tuple[str, bytes]]:
        upper, bounds = ("", [after]) if until is None else ("AND _id <= ?", [after, until])
        rest, values = f"WHERE _id > ? {upper} AND {_LOG} = ?", [*bounds, log]
        return iter(self._select("_id, CAST(_origin || char(10) || doc AS BLOB)", collection, rest, values))

    def owners(self, collection: str, ids: Sequence[str]) -> dict[str, Owner]:
        found: dict[str, Owner] = {}
        if not list(self._select("1", collection, "LIMIT 1")):
            return found
        for start in range(0, len(ids), _IDS_PER_QUERY):
            some = ids[start : start + _IDS_PER_QUERY]
            rows = self._select(
                f"_id, {_LOG}, {_SOURCE}", collection, f"WHERE _id IN ({','.join('?' * len(some))})", some
            )
            found |= {entity_id: Owner(log, source) for entity_id, log, source in rows}
        return found

    def census(self, collection: str, log: str) -> dict[str, int]:
        return dict(self._select(f"{_SOURCE}, count(*)", collection, f"WHERE {_LOG} = ? GROUP BY 1", [log]))

    def revision_points(self, source: str, revision: str | None) -> list[tuple[str, int]]:
        rest = (
            f"WHERE {_field('source')} = ?1 AND (?2 IS NULL OR ?2 IN ({_field('revision')}, "
            f"{_field('commit')})) GROUP BY 1"
        )
        return list(self._select(f"{_LOG}, min({_field('point')})", REVISIONS, rest, [source, revision]))

    @contextmanager
    def lease(self, log: str, seconds: float) -> Generator["SqliteStore"]:
        self._log = log
        is_new = not self._path.exists()
        self._db.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
        if is_new:  # So that the application can go on reading during an import.
            self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA cache_size = -32000")
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield self

    def _create(self, table: str) -> None:
        columns = "_id TEXT PRIMARY KEY NOT NULL, doc TEXT NOT NULL, _origin TEXT"
        self._db.execute(f"CREATE TABLE IF NOT EXISTS {_quoted(table)} ({columns})")

    def save_position(self, position: Position, audit: Audit | None = None) -> None:
        self._put(POSITIONS, position.log, position)
        if audit:
            number = next(iter(self._select("max(rowid)", IMPORTS)), [0])[0] or 0
            self._put(IMPORTS, f"{audit.log}/{number + 1:08}", audit)

    def _put(self, table: str, key: str, row: object) -> None:
        self._create(table)
        self._db.execute(f"REPLACE INTO {table} (_id, doc) VALUES (?, ?)", [key, _to_json(row).decode()])

    def write(self, collections: Sequence[str], batches: Iterable[Batch]) -> None:
        for collection in collections:
            self._create(collection)
        for batch in batches:
            for (collection, mode), run in groupby(batch, lambda item: _kind(item[0])):
                table = _quoted(collection)
                if mode == "remove":
                    removals = [(write.id, self._log) for write, _ in run]
                    self._db.executemany(f"DELETE FROM {table} WHERE _id = ? AND {_LOG} = ?", removals)
                    continue
                rows = [(write.id, *data.decode().split("\n")) for write, data in run]
                ours = "" if mode == "adopt" else f"WHERE {_LOG} = json_extract(excluded._origin, '$.log')"
                statement = (
                    f"INSERT INTO {table} (_id, _origin, doc) VALUES (?, ?, ?) "
                    f"ON CONFLICT (_id) DO UPDATE SET doc = excluded.doc, _origin = excluded._origin {ours}"
                )
                if self._db.executemany(statement, rows).rowcount < len(rows):
                    raise sqlite3.IntegrityError(f"an id in `{collection}` is taken by a row that isn't ours")

    def drop_indexes(self, collection: str, keep: list[list[str]]) -> None:
        names = (name for (name,) in self._db.execute("SELECT name FROM pragma_index_list(?)", [collection]))
        for name in unwanted_indexes(collection, names, keep):
            self._db.execute(f"DROP INDEX {_quoted(name)}")

    def create_index(self, collection: str, fields: list[str]) -> str | None:
        name, columns = _quoted(index_name(collection, fields)), ", ".join(map(_field, fields))
        self._db.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {_quoted(collection)} ({columns})")


def _kind(write: Write) -> tuple[str, str]:
    return write.collection, "replace" if write.mode == "insert" else write.mode


def _field(dotted: str) -> str:
    """Spelled as a query would spell it, since SQLite matches an index by its expression's text."""
    if dotted == "_id":
        return dotted
    path = ".".join(key if key.isidentifier() else f'"{key}"' for key in dotted.split("."))
    return "json_extract(doc, '$.{}')".format(path.replace("'", "''"))
