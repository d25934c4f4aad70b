import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.databases import Sqlite, records
from support.logs import publish
from support.project import ROOT
from tagledger.importer import import_changelogs
from tagledger.shared import RefusedError

# Modes don't bind root, so it becomes another user, once it has loaded what it needs.
AS_A_READER = """
import os, sqlite3, sys
import tagledger.importer.stores.sqlite.store
from tagledger.importer import wait_for_import
if os.getuid() == 0:
    os.setgid(65534)
    os.setuid(65534)
wait_for_import("sqlite:///" + sys.argv[1], timeout=0)
if sys.argv[2] == "with the application":
    print(*sqlite3.connect(sys.argv[1]).execute("SELECT count(*) FROM " + sys.argv[3]).fetchone())
"""


@pytest.fixture
def shared_file():
    """In a folder that another user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        yield Sqlite(Path(folder))


def read_by_another_user(project, database, folder_mode, *arguments):
    folder = database.path.parent
    database.path.chmod(0o444)
    folder.chmod(folder_mode)
    try:
        out = project.run("-c", AS_A_READER, database.path, *arguments, program=[sys.executable]).out
    finally:
        folder.chmod(0o755)
        database.path.chmod(0o644)
    assert os.listdir(folder) == [database.path.name]
    return out


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_another_user_reads_the_file_and_leaves_nothing_behind(project, shared_file, folder_mode):
    for count in (1, 2):
        import_changelogs(publish(project.changelogs, {str(count): {}}), shared_file.url)
        out = read_by_another_user(project, shared_file, folder_mode, "with the application", "items")
        assert out == f"{count}\n"


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
@pytest.mark.parametrize("own_table", [False, True])
def test_a_file_in_wal_mode_leaves_it_unless_the_application_has_tables_there(
    project, shared_file, folder_mode, own_table
):
    shutil.copy(ROOT / "tests/frozen/store.sqlite", shared_file.path)
    shared_file.path.chmod(0o644)
    shared_file.sql("PRAGMA journal_mode = WAL")
    if own_table:
        shared_file.sql("CREATE TABLE orders (n)")
    read_by_another_user(project, shared_file, folder_mode, "alone")
    import_changelogs(ROOT / "tests/frozen/changelogs", shared_file.url)
    assert shared_file.sql("PRAGMA journal_mode") == [("wal" if own_table else "delete",)]


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("CREATE VIEW items AS SELECT 1 AS _id, 2 AS doc, 3 AS _origin", "is a view"),
        (
            "CREATE TABLE items (_id TEXT PRIMARY KEY COLLATE NOCASE, doc, _origin)",
            "has the collation `NOCASE`",
        ),
        ("CREATE TABLE items (_id, doc, _origin)", "is a table without"),
        ("CREATE TABLE items AS SELECT 1 AS name", "is a table without"),
    ],
)
@pytest.mark.parametrize("imported_before", [False, True])
def test_a_table_of_the_wrong_kind_is_named(project, tmp_path, statement, named, imported_before):
    database, log = Sqlite(tmp_path), publish(project.changelogs, {"a": {}, "A": {}})
    if imported_before:
        import_changelogs(log, database.url)
        database.drop("items")
    database.sql(statement)
    with pytest.raises(RefusedError, match=f"`items` in .* {named}"):
        import_changelogs(log, database.url)


def test_an_index_on_the_origin_serves_queries_also_where_the_first_release_built_it(project, tmp_path):
    database, log = Sqlite(tmp_path), project.changelogs
    query = "SELECT _id FROM items WHERE json_extract(_origin, '$.source') = 'program'"
    for number in (1, 2):
        import_changelogs(publish(log, {"a": {"n": number}}, indexes=["_origin.source"]), database.url)
        (name,) = database.indexes("items")
        assert name in str(database.sql(f"EXPLAIN QUERY PLAN {query}"))
        assert [found for (found,) in database.sql(query)] == list(records(database))
        database.sql(f'DROP INDEX "{name}"')
        database.add_index("items", "_origin.source", f'"{name}"')


def test_the_home_of_an_unknown_user_is_a_path_that_is_not_there(project):
    publish(project.changelogs, {"a": {}})
    outcome = project.run("import", "--db", "sqlite:///~no-such-user/x.db", "--summary", "s.json", expect=1)
    assert "Check the path" in outcome.err
