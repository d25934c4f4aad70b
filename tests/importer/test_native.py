"""Native ids and values, and each kind of index."""

import signal
from uuid import UUID

import pytest
from bson import Binary, ObjectId

from support.databases import compared_drift, records
from support.logs import numbered, publish
from support.signaller import signalling
from tagledger.extractor import compact, record, redact
from tagledger.importer import import_changelogs, store_status
from tagledger.importer.stores.mongo import store as mongo_store

A_UUID, AN_OID = UUID("8f14e45f-ceea-467f-a8d5-5c3f1b2d9a01"), ObjectId("65a1b2c3d4e5f60718293a4b")
# As a file may spell it, as the log does, and as MongoDB holds it.
IDS = {
    "int": ("007", "7", 7),
    "uuid": (A_UUID.hex.upper(), str(A_UUID), Binary.from_uuid(A_UUID)),
    "objectid": (str(AN_OID).upper(), str(AN_OID), AN_OID),
}


def synced(project, database, **options):
    project.extract()
    result = import_changelogs(project.changelogs, database.url, **options)
    assert compared_drift(project.changelogs, database.url) == {}
    return result


@pytest.mark.parametrize(("kind", "id_type"), [("sqlite", "int"), *(("standalone", each) for each in IDS)])
def test_ids_are_native_and_references_and_history_follow(project, repo, database, kind, id_type):
    written, logged, native = IDS[id_type]
    key = logged if kind == "sqlite" else native
    own = {"files": "a.json", "id": "_id", "id_type": id_type, "history": True}
    referring = {"files": "b.json", "id": "id", "references": {"to": "items"}}
    project.write_config(sources={"data": repo}, collections={"items": own, "links": referring})
    for number in (1, 2):
        files = {"a.json": [{"_id": written, "n": number}], "b.json": [{"id": "x", "to": [written]}]}
        repo.commit(files, f"v{number}")
        synced(project, database)
        assert records(database) == {key: {"n": number}}
    assert records(database, "links")["x"]["to"] == [written if kind == "sqlite" else native]
    assert [row["id"] for row in records(database, "items_history").values()] == [key, key]
    project.run("verify")
    database.put("items", {"_id": key, "n": 2})
    repo.commit({"a.json": [], "b.json": [{"id": "x", "to": []}]}, "v3")
    assert (synced(project, database).removed, records(database)) == (1, {})


def test_an_id_can_change_between_the_sizes_of_integer(project, repo, mongo):
    project.configure(id="_id")
    for number, key in enumerate([{"$numberLong": "5"}, 5, {"$numberLong": "5"}]):
        repo.commit({"a.json": [{"_id": key, "n": number}]}, f"v{number}")
        synced(project, mongo)
        assert records(mongo) == {5: {"n": number}}


def test_native_ids_are_compared_page_by_page(project, mongo, monkeypatch):
    monkeypatch.setattr(mongo_store, "_DOCUMENTS_PER_PAGE", 2)
    log = publish(project.changelogs, {number: {} for number in (-3, 0, 1, 2, 2**40)}, id_type="int")
    import_changelogs(log, mongo.url)
    mongo.db.items.insert_many([{"_id": 0.5}, {"_id": "1"}, {"_id": Binary(b"x", 4)}, {"_id": {"a": 1}}])
    mongo.delete("items", 2)
    assert store_status(log, mongo.url).missing == {"items": 1}
    assert compared_drift(log, mongo.url) == {"items": {"missing": ["2"]}}


@pytest.mark.parametrize("killed", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_another_id_type_moves_the_documents_with_the_applications_fields(project, repo, mongo, killed):
    repo.commit({"a.json": [{"id": 1, "code": "x"}, {"id": 2, "code": "y"}, {"id": "odd"}]}, "v1")
    keys = {"indexes": {"fields": "code", "unique": True}, "on_missing": "keep"}
    synced(project.configure(**keys), mongo)
    mongo.add("items", "1", views=1)
    mongo.put("items", {"_id": "2", "id": 2, "code": "y", "views": 2})
    project.configure(id_type="int", **keys).extract()
    if killed:
        arguments = ["import", "--db", mongo.url, "--batch-size", "1", "--lease-seconds", "1"]
        project.run(*arguments, program=signalling("KILL", "mongo.before-batch#3"), expect=-signal.SIGKILL)
    assert synced(project, mongo).notes == []
    assert {key: found.get("views") for key, found in records(mongo).items()} == {1: 1, 2: 2, "odd": None}
    assert len(mongo.indexes("items")) == 1


def test_uuids_objectids_and_bytes_are_native(project, repo, mongo):
    repo.commit({"a.csv": f"id,u,o,b\na,{A_UUID.hex},{AN_OID},AAEC_w\nbad,x,,\n"}, "v1")
    synced(project.configure(files="*.csv", types={"u": "uuid", "o": "objectid", "b": "binary"}), mongo)
    assert project.entities() == {"a": {"id": "a", "u": str(A_UUID), "o": str(AN_OID), "b": "AAEC/w=="}}
    assert records(mongo)["a"] == {"id": "a", "u": Binary.from_uuid(A_UUID), "o": AN_OID, "b": b"\0\1\2\xff"}
    assert "field `u` is not a UUID" in project.problems()[0].cause


@pytest.mark.parametrize("kind", ["sqlite", "standalone"])
def test_a_pin_that_outlives_its_past_keeps_native_values_and_its_fields(project, database, kind):
    def release(number):
        values = {"n": {"$numberLong": str(number)}, "u": A_UUID, "b": b"\xff", "secret": 1}
        with record(project.changelogs, revision=f"v{number}") as run:
            settings = {"types": {"u": "uuid", "b": "binary"}, "extended_json": True, "history": True}
            run.repository("items", id_type="objectid", **settings).save({"id": AN_OID} | values)

    for number in (1, 2, 3):
        release(number)
    import_changelogs(project.changelogs, database.url, pin=["program@v1"])
    database.add("items", key := str(AN_OID) if kind == "sqlite" else AN_OID, views=1)
    before = records(database)[key]
    compact(project.changelogs, before="program@v3", cache=project.cache)
    redact(project.changelogs, "items", fields=["secret"], cache=project.cache)
    import_changelogs(project.changelogs, database.url)
    del before["secret"]
    assert (records(database), before["n"]) == ({key: before}, 1)
    assert compared_drift(project.changelogs, database.url) == {}


INDEXES = [
    ["kind", "-n"],
    "-_id",
    {"fields": "code", "unique": True},
    {"fields": ["name", "note"], "type": "text"},
    {"fields": "place", "type": "2dsphere"},
]


@pytest.mark.parametrize("kind", ["sqlite", "standalone"])
def test_each_kind_of_index(project, database, kind):
    entities = {"a": {"code": 1, "name": "green teas", "place": [10, 50]}} | numbered(2)
    import_changelogs(publish(project.changelogs, entities, indexes=INDEXES), database.url)
    built = database.indexes("items")
    result = import_changelogs(
        publish(project.changelogs, {"b": {"name": "x", "language": "tlh"}}), database.url
    )
    assert (result.notes, database.indexes("items")) == ([], built)
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        database.add("items", "b", code=1)
    if kind == "sqlite":
        plan = database.sql(
            "EXPLAIN QUERY PLAN SELECT * FROM items "
            "ORDER BY json_extract(doc, '$.kind'), json_extract(doc, '$.n') DESC"
        )
        assert len(built) == 3 and "USING INDEX" in str(plan) and "TEMP" not in str(plan)
    else:
        items = database.db.items
        assert [("kind", 1), ("n", -1)] in [index["key"] for index in items.index_information().values()]
        near = {"place": {"$near": {"$geometry": {"type": "Point", "coordinates": [10, 51]}}}}
        assert [items.find_one(query)["_id"] for query in ({"$text": {"$search": "tea"}}, near)] == ["a", "a"]


def test_a_shape_that_only_the_server_refuses_costs_the_index_and_not_the_import(project, mongo):
    def square(x):
        return [[x, 0], [x + 1, 0], [x + 1, 1], [x, 1], [x, 0]]

    import_changelogs(publish(project.changelogs, {"a": {"place": [0, 0]}}, indexes=INDEXES[-1:]), mongo.url)
    hole_outside = {"type": "Polygon", "coordinates": [square(0), square(5)]}
    (note,) = import_changelogs(publish(project.changelogs, {"b": {"place": hole_outside}}), mongo.url).notes
    assert "was not built: Secondary loops not contained" in note and set(records(mongo)) == {"a", "b"}
    import_changelogs(publish(project.changelogs, {"b": None}), mongo.url)
    assert len(mongo.indexes("items")) == 1


@pytest.mark.parametrize("kind", ["sqlite", "standalone"])
def test_so_does_a_redaction_that_leaves_two_values_alike(project, database):
    entities = {"a": {"x": 1, "y": {"z": 1}}, "b": {"x": 1, "y": {"z": 2}}}
    unique = [{"fields": ["x", "y"], "unique": True}]
    import_changelogs(publish(project.changelogs, entities, indexes=unique), database.url)
    redact(project.changelogs, "items", fields=["y.z"], cache=project.cache)
    assert "was not built" in import_changelogs(project.changelogs, database.url).notes[0]
    assert records(database) == project.entities()
