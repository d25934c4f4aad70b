"""What an application sees: through an ODM, beside mongoimport, and in its own tests."""

import json
import subprocess
import sys

import pytest
from bson import ObjectId, json_util
from bson.raw_bson import RawBSONDocument

from support.databases import compared_drift
from support.examples import lay_out
from support.project import finish
from support.tools import tool
from tagledger.importer import import_changelogs


def test_an_application_on_beanie_loses_nothing(project, mongo):
    def release(number):
        lay_out(project, "application", number).extract()
        import_changelogs(project.changelogs, mongo.url)

    app = lay_out(project, "application", 1).start("app.py", mongo.url, program=[sys.executable])
    try:
        for number in (1, 2):
            release(number)
            assert app.stdout.readline() == f"Run {number} changed categories, makers, products.\n"
        release(3)
    except BaseException:
        app.kill()
        print(app.communicate()[1])
        raise
    views = int(finish(app).out.split()[-3])

    def seen():
        found = (each for name in ("products", "makers", "categories") for each in mongo.db[name].find())
        return {each["name"]: (each.get("sku"), each.get("views"), "new" in each) for each in found}

    assert views > 0
    expected = {
        "Teapot": ("K-1", views, False),
        "Iron kettle": ("T-1", 41, False),
        "Gift teapot": ("G-1", None, True),
        "Uji Kilns": (None, views, False),
        "Teaware": (None, views, False),
    }
    assert seen() == expected
    project.run("verify", "--db", mongo.url)
    assert (import_changelogs(project.changelogs, mongo.url, reconcile=True).written, seen()) == (0, expected)


VALUES = {
    "oid": {"$oid": "65A1B2C3D4E5F60718293A4B"},
    "dates": [
        {"$date": "2024-01-02T03:04:05.678Z"},
        {"$date": "2024-01-02T03:04:05+02:00"},
        {"$date": {"$numberLong": "-86400000"}},
        {"$date": {"$numberLong": "9999999999999999"}},
    ],
    "ints": [1, 2**40, {"$numberInt": "7"}, {"$numberLong": "7"}, {"$numberLong": "9007199254740993"}],
    "floats": [1.0, 1e300, *({"$numberDouble": text} for text in ("2", "-0.0", "NaN", "-Infinity"))],
    "decimals": [{"$numberDecimal": text} for text in ("14.50", "1E+3", "NaN")],
    "bytes": [{"$binary": {"base64": "AAEC/w==", "subType": kind}} for kind in ("00", "80")],
    "legacy": {"$binary": "AAEC", "$type": "00"},
    "uuid": {"$uuid": "8f14e45f-ceea-467f-a8d5-5c3f1b2d9a01"},
    "regex": {"$regularExpression": {"pattern": "^a", "options": "im"}},
    "time": {"$timestamp": {"t": 5, "i": 6}},
    "ends": [{"$minKey": 1}, {"$maxKey": 1}],
    "code": {"$code": "f()"},
    "ordinary": {"$schema": "x", "items": {"$ref": "#/a"}, "query": {"$regex": "a", "$options": "i"}},
    "$schema": "y",
    "deep": [{"in": [[{"$oid": "65a1b2c3d4e5f60718293a4b"}]]}],
}
IDS = {
    "objectid": [{"$oid": "65a1b2c3d4e5f60718293a4b"}, {"$oid": "65A1B2C3D4E5F60718293A4C"}],
    "uuid": [
        {"$uuid": "8f14e45f-ceea-467f-a8d5-5c3f1b2d9a01"},
        {"$binary": {"base64": "c//SZESzTGmQ6OfR38A11A==", "subType": "04"}},
    ],
    "int": [7, {"$numberInt": "8"}, {"$numberLong": "9"}, 2**40],
    "string": ["a", "65a1b2c3d4e5f60718293a4b"],
}


def exactly(mongo, name):
    """With each value's BSON type. Only the order of keys is let go."""
    raw = mongo.db.codec_options.with_options(document_class=RawBSONDocument, datetime_conversion=4)
    found = mongo.db.get_collection(name, codec_options=raw).find({}, {"_origin": 0}, sort=[("_id", 1)])
    return json.loads(json_util.dumps(list(found), json_options=json_util.CANONICAL_JSON_OPTIONS))


def mongoimport(mongo, name, text, *options):
    command = [tool("mongoimport"), "--quiet", "--uri", mongo.url, "--collection", name, *options]
    subprocess.run(command, input=text, text=True, check=True)
    return exactly(mongo, name)


@pytest.mark.parametrize(
    ("ids", "layout"),
    [
        ("objectid", "lines"),
        ("uuid", "array"),
        ("int", "pretty"),
        pytest.param("string", "lines", marks=pytest.mark.soak),
    ],
)
def test_extended_json_gives_what_mongoimport_gives(project, repo, mongo, ids, layout):
    project.configure(id="_id", history=True)
    for version in (1, 2):
        listed = [{"_id": key, "v": version} | VALUES for key in IDS[ids]]
        each = (json.dumps(document, indent=2 if layout == "pretty" else None) for document in listed)
        text = json.dumps(listed) if layout == "array" else "\n".join(each)
        repo.commit({"seed.json": text}, f"v{version}")
        assert not project.extract().open
        import_changelogs(project.changelogs, mongo.url)
        theirs = mongoimport(mongo, f"theirs{version}", text, *["--jsonArray"] * (layout == "array"))
        assert len(theirs) == len(listed) and exactly(mongo, "items") == theirs
    assert compared_drift(project.changelogs, mongo.url) == {}
    assert mongoimport(mongo, "exported", project.run("export", "items", "--format", "ejson").out) == theirs
    assert mongo.db.items_history.count_documents({"doc.oid": ObjectId(VALUES["oid"]["$oid"])}) == 2 * len(
        listed
    )
    assert project.extract().changelog is None
