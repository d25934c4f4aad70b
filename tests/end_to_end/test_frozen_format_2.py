"""What release 2.0.0 wrote must open in every later release. The files in tests/frozen/format2 never change.

The log is signed, and was redacted and compacted. Both databases have `bank` pinned to r1, and the
application's `views` on the first tea.
"""

import json
import shutil
from datetime import UTC, datetime
from uuid import UUID

import pytest
import yaml
from bson import Binary, Decimal128, ObjectId

from support.checkpoints import checkpoints
from support.databases import compared_drift, contents, records
from support.frozen import FROZEN, GROWER, SHOP, format_2_releases, tea, thaw
from support.keys import Key
from tagledger.importer import import_changelogs

FOLDER = FROZEN / "format2"
KEY = FOLDER / "key.pub"
NEW_KEYS = """
    base supersedes first_at folded first redactions salt checkpoint signature body
    id_type extended_json unique rereads code marks held
"""
ENTITIES = {
    "teas": {"1": tea(1, "assam", "7.20"), "3": tea(3, "sencha", "9.00"), "4": tea(4, "kandy", "14.50")},
    "growers": {GROWER: {"id": GROWER, "name": "Hill Estate", "label": "HILL ESTATE", "logo": "AAEC"}},
    "shops": {
        SHOP: {"_id": {"$oid": SHOP}, "opened": {"$date": "2020-05-01T09:00:00Z"}, "place": [4.9, 52.4]}
    },
    "rates": {name: {"id": name, "rate": 2} for name in ("eur", "usd")},
}


@pytest.fixture
def frozen(project):
    shutil.copytree(FOLDER / "changelogs", project.changelogs)
    return project


@pytest.fixture(params=["sqlite", "standalone"])
def kind(request):
    return request.param


@pytest.fixture
def old(database):
    return thaw(FOLDER, database)


def native(kind, number):
    return str(number) if kind == "sqlite" else number


def definitions(database, kind):
    if kind == "sqlite":
        return sorted(database.sql("SELECT name, sql FROM sqlite_master"))
    return {name: database.db[name].index_information() for name in database.names()}


def test_it_uses_what_format_2_adds():
    text = str([list(yaml.safe_load_all(path.read_bytes())) for path in FOLDER.glob("changelogs/*.yaml")])
    assert [key for key in NEW_KEYS.split() if f"'{key}':" not in text] == []


def test_the_log_verifies_and_exports(frozen):
    assert "agrees with them" in frozen.run("verify", "--trust", KEY).out
    exported = frozen.run("export", "teas", "--at", "v2", "--format", "jsonl").out.splitlines()
    assert [json.loads(line)["price"] for line in exported] == ["6.90", "7.00", "9.00"]


@pytest.mark.parametrize("with_checkpoint", [True, False])
def test_the_log_has_its_entities_and_problems(frozen, with_checkpoint):
    (checkpoint,) = checkpoints(frozen.changelogs)
    if not with_checkpoint:
        checkpoint.unlink()
    assert {name: frozen.entities(name) for name in ENTITIES} == ENTITIES
    assert sorted(problem.code for problem in frozen.problems()) == ["not-unique", "syntax"]


def test_the_database_verifies_and_equals_a_fresh_import(frozen, old, new_database, kind):
    assert compared_drift(frozen.changelogs, old.url) == {}
    result = import_changelogs(frozen.changelogs, old.url, trust=KEY)
    assert (result.written, result.reconciled) == (0, False)
    fresh = new_database(kind)
    import_changelogs(frozen.changelogs, fresh.url, pin=["bank@r1"], trust=KEY)
    fresh.add("teas", native(kind, 1), views=41)
    assert contents(fresh) == contents(old)
    assert definitions(fresh, kind) == definitions(old, kind)
    if kind != "sqlite":
        grower = Binary.from_uuid(UUID(GROWER))
        assert records(old, "teas")[1] == tea(1, "assam", Decimal128("7.20"), grower=grower, views=41)
        assert records(old, "growers")[grower]["logo"] == b"\0\1\2"
        assert records(old, "shops")[ObjectId(SHOP)]["opened"] == datetime(2020, 5, 1, 9, tzinfo=UTC)


def test_both_go_on_under_a_new_key(frozen, old, kind):
    list(format_2_releases(frozen))
    black = [tea(1, "assam", "8.00"), tea(9, "recalled", "2.00")]
    mended = {"teas/black.json": black, "teas/green.json": [], "teas/white.json": [tea(5, "yin", "20.00")]}
    frozen.repo.commit(mended, "v6")
    key = Key(frozen.path / "key")
    result = frozen.extract(signing_key=key.private, trust=KEY)
    assert (result.exit_code, result.open, result.held) == (0, {}, {})
    assert frozen.entities("growers") == ENTITIES["growers"]
    assert not import_changelogs(frozen.changelogs, old.url, trust=key.public).reconciled
    teas = records(old, "teas")
    assert sorted(teas) == [native(kind, number) for number in (1, 4, 5)]
    assert (str(teas[native(kind, 1)]["price"]), teas[native(kind, 1)]["views"]) == ("8.00", 41)
    assert records(old, "rates") == {"eur": {"id": "eur", "rate": 1}}
    assert compared_drift(frozen.changelogs, old.url) == {}
    import_changelogs(frozen.changelogs, old.url, unpin=["bank"])
    assert records(old, "rates") == ENTITIES["rates"]
