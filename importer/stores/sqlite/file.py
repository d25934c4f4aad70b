"""Opening an SQLite file so that other users can read it, and so that reading leaves nothing behind."""

import os
import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ....shared.errors import OperationError
from ..base import sqlite_path

_BUSY_SECONDS = 30
_IDS_PER_QUERY = 900
_CACHE_KIB = 32_000
# Readers are locked out from the moment that changed pages leave memory for the file.
_CHANGED_KIB_KEPT = 256_000
# Where the header says how the file is journaled, and its value for WAL mode.
_JOURNAL_BYTE, _WAL = 18, b"\x02"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqliteFile:
    """Our files keep the rollback journal, since a reader of WAL mode has to write beside the file."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._path = sqlite_path(url)
        self._connection: sqlite3.Connection | None = None
        # Set when the file is read without locks.
        self._opened_at_ns: int | None = None

    def exists(self) -> bool:
        return self._connection is not None or self._path.exists()

    @property
    def connection(self) -> sqlite3.Connection:
        if self._connection is None:
            address = self._path.as_uri()
            if self._would_leave_files():
                address += "?immutable=1"
                self._opened_at_ns = self._path.stat().st_mtime_ns
            self._connection = sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
        return self._connection

    def _would_leave_files(self) -> bool:
        """Whoever first opens a file in WAL mode makes two more, and only a writer can clear them away."""
        real = self._path.resolve()
        if all(os.access(path, os.W_OK) for path in (real, real.parent)) or os.path.exists(f"{real}-wal"):
            return False
        with suppress(OSError), real.open("rb") as file:
            return file.read(_JOURNAL_BYTE + 1).endswith(_WAL)
        return False

    def require_unchanged(self) -> None:
        if self._opened_at_ns is not None and self._opened_at_ns != self._path.stat().st_mtime_ns:
            raise OperationError(f"{self._url} was written while it was being read. Retry.")

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def select(self, columns: str, table: str, rest: str = "", values: Sequence[Any] = ()) -> Iterable[Any]:
        """Reading never creates the file, and a table that isn't there is empty."""
        if not self.exists():
            return ()
        try:
            return self.connection.execute(f"SELECT {columns} FROM {quoted(table)} {rest}", values)
        except sqlite3.OperationalError as error:
            if str(error).startswith("no such table"):
                return ()
            raise

    def one(self, columns: str, table: str, rest: str = "", values: Sequence[Any] = ()) -> Any:
        return next(iter(self.select(columns, table, rest, values)), [None])[0]

    def by_ids(self, columns: str, table: str, ids: Sequence[str]) -> Iterator[Any]:
        for start in range(0, len(ids), _IDS_PER_QUERY):
            some = ids[start : start + _IDS_PER_QUERY]
            yield from self.select(columns, table, f"WHERE _id IN ({','.join('?' * len(some))})", some)

    def leave_wal_mode(self, unless_other_than: set[str]) -> None:
        """An application with tables of its own may want that mode. One that has the file open keeps it."""
        tables = self.connection.execute("SELECT lower(name) FROM sqlite_master WHERE type = 'table'")
        if {name for (name,) in tables} <= unless_other_than:
            self.connection.execute("PRAGMA busy_timeout = 0")
            with suppress(sqlite3.OperationalError):
                self.connection.execute("PRAGMA journal_mode = DELETE")

    @contextmanager
    def transaction(self, wait_seconds: float, *, has_readers: bool) -> Generator[None]:
        connection = self.connection
        connection.execute(f"PRAGMA busy_timeout = {int(wait_seconds * 1000)}")
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        if has_readers:
            connection.execute(f"PRAGMA cache_spill = -{_CHANGED_KIB_KEPT}")
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            yield
