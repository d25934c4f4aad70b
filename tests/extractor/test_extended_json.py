"""Extended JSON and `id_type` in a mapping. tests/end_to_end compares the documents with mongoimport's."""

import json

import pytest

from support.databases import Sqlite, records
from tagledger.extractor import Sandbox, rebuild
from tagledger.importer import import_changelogs
from tagledger.shared.log.chain import Log

OID = "65a1b2c3d4e5f60718293a4b"


def release(content, **keys):
    mapping = {"files": "*.json", "id": "_id"} | keys
    return Sandbox({"collections": {"items": mapping}}).release({"a.json": content})


@pytest.mark.parametrize(
    "value",
    [
        {"$oid": "xyz"},
        {"$oid": None},
        {"$date": "soon"},
        {"$numberLong": "1" * 20},
        {"$numberDecimal": "1" * 40},
    ],
)
def test_a_malformed_value_holds_its_record_unless_it_is_declared_ordinary(value):
    content = [{"_id": "a", "v": [value]}, {"_id": "b"}]
    outcome = release(content)
    assert list(outcome.entities["items"]) == ["b"]
    assert f"field `v` has a malformed `{min(value)}`" in outcome.problems[0].cause
    assert release(content, extended_json=False).entities["items"]["a"]["v"] == [value]


def test_where_types_and_ids_see_the_values():
    content = [
        {
            "_id": {"$oid": OID.upper()},
            "n": {"$numberDecimal": "7.5"},
            "day": {"$date": "2024-01-02T00:00:00Z"},
        },
        {"_id": {"$oid": "0" * 24}, "n": {"$numberInt": "1"}},
    ]
    outcome = release(json.dumps(content).encode("utf-16"), where="n > `5`", types={"day": "date"})
    assert {name: found["day"] for name, found in outcome.entities["items"].items()} == {OID: "2024-01-02"}


def test_an_id_of_another_type_is_a_problem_and_a_mix_is_noted():
    outcome = release([{"_id": "01"}, {"_id": "x"}], id_type="int")
    assert list(outcome.entities["items"]) == ["1"] and "not an integer" in outcome.problems[0].cause
    assert "several types" in release([{"_id": {"$oid": OID}}, {"_id": 1}]).result.notes[0]


def test_sqlite_gets_plain_values(project, repo):
    values = {
        "n": {"$numberLong": "5"},
        "at": {"$date": {"$numberLong": "0"}},
        "b": {"$binary": "AA==", "$type": "00"},
    }
    repo.commit({"a.json": [{"_id": {"$oid": OID}} | values]}, "v1")
    project.configure(id="_id").extract()
    import_changelogs(project.changelogs, (database := Sqlite(project.path)).url)
    assert records(database) == {OID: {"n": 5, "at": "1970-01-01T00:00:00Z", "b": "AA=="}}


def test_numbers_that_were_imported_as_text_stay_text(project, repo):
    repo.commit({"a.json": [{"_id": 1}]}, "v1")
    project.configure(id="_id", id_type="string").extract()
    project.configure(id="_id").extract()
    rebuild(project.config, cache=project.cache)
    assert Log(project.changelogs).collections()["items"].id_type == "string"
