"""Moving rows past the application's unique indexes in SQLite."""

import sqlite3
from contextlib import suppress
from typing import Any

from .file import quoted

Row = dict[str, Any]


def taken_out(db: sqlite3.Connection, table: str, row_id: str) -> Row:
    """Delete a row, and return its columns, the application's too. Empty if there is none."""
    columns = [name for (name,) in db.execute("SELECT lower(name) FROM pragma_table_info(?)", [table])]
    place = f"FROM {quoted(table)} WHERE _id = ?"
    found = db.execute(f"SELECT {', '.join(map(quoted, columns))} {place}", [row_id]).fetchone()
    db.execute(f"DELETE {place}", [row_id])
    return dict(zip(columns, found, strict=True)) if found else {}


def insert_or_name_clash(db: sqlite3.Connection, table: str, row: Row) -> tuple[str, object] | None:
    """If a unique index refuses, returns it and the id of the row that has the value. Roll back then."""
    columns, places = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
    insert = f"INSERT OR ABORT INTO {quoted(table)} ({columns}) VALUES ({places})"
    try:
        db.execute(insert, [*row.values()])
    except sqlite3.IntegrityError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_CONSTRAINT_UNIQUE:
            raise
        holder = None
        with suppress(sqlite3.OperationalError):  # Before 3.35, SQLite can't tell.
            (holder,) = db.execute(
                f"{insert} ON CONFLICT DO UPDATE SET _id = _id RETURNING _id", [*row.values()]
            ).fetchall()[0]
        return _index_named(db, table, str(error).partition(": ")[2]), holder
    return None


def _index_named(db: sqlite3.Connection, table: str, culprit: str) -> str:
    """SQLite's message names an index on expressions, and lists the columns of any other."""
    query = (
        "SELECT listed.name FROM pragma_index_list(?1) AS listed, pragma_index_info(listed.name) AS part "
        "WHERE listed.`unique` GROUP BY 1 HAVING group_concat(?1 || '.' || part.name, ', ') = ?2"
    )
    found = db.execute(query, [table, culprit]).fetchone()
    return found[0] if found else culprit.removeprefix("index ").strip("'")
