"""Release 1.0.0 left tests/frozen/interrupted with open problems, held entities and a killed import.

SIGKILL came after the first batch of run 2. MongoDB has that batch, the intent and the dead holder's
lease. SQLite's transaction never committed, so it stands at run 1.
"""

import shutil

import pytest

from support.databases import compared_drift, contents, records
from support.frozen import FROZEN, interrupted_releases, thaw
from support.project import items
from tagledger.importer import import_changelogs, store_status

FOLDER = FROZEN / "interrupted"


@pytest.fixture(params=["sqlite", "standalone"])
def kind(request):
    return request.param


def numbers(database):
    return {key: record["n"] for key, record in records(database).items()}


def without_origin_ids(database):
    found = contents(database)
    for document in (each for collection in found.values() for each in collection.values()):
        document.get("_origin", {}).pop("id", None)
    return found


@pytest.mark.parametrize("importer_first", [True, False])
def test_it_goes_on_with_no_manual_step(project, new_database, kind, importer_first):
    list(interrupted_releases(project))
    shutil.copytree(FOLDER / "changelogs", project.changelogs)
    old, keys = thaw(FOLDER, new_database(kind)), [problem.key for problem in project.problems()]
    assert store_status(project.changelogs, old.url).position.interrupted == (kind != "sqlite")
    assert (len(keys), numbers(old)["a"], numbers(old)["c"]) == (2, 1 if kind == "sqlite" else 2, 1)

    if importer_first:
        import_changelogs(project.changelogs, old.url)
        assert numbers(old) == dict.fromkeys("abcef", 2) | {"k": 1, "t": 1}
    # This takes back what the killed import had written.
    project.repo.commit({"a.json": items(*"acd", n=1)}, "v3")
    project.run("sync", "--db", old.url)
    assert numbers(old) == dict.fromkeys("acdkt", 1)
    assert [problem.key for problem in project.problems()] == keys
    assert not store_status(project.changelogs, old.url).position.interrupted

    project.repo.commit({"breaks.json": [], "typed.json": items("t", n=4)}, "v4")
    result = project.extract()
    assert (result.open, result.held) == ({}, {})
    fresh = new_database(kind)
    for database in (old, fresh):
        import_changelogs(project.changelogs, database.url)
    assert numbers(old) == dict.fromkeys("acd", 1) | {"t": 4}
    assert without_origin_ids(old) == without_origin_ids(fresh)
    assert old.indexes("items") == fresh.indexes("items")
    assert compared_drift(project.changelogs, old.url) == {}
