"""A batch is never more than the server can take."""

import pytest

from support.databases import records
from support.logs import numbered, publish
from support.proxy import Proxy, writing_to
from tagledger.importer import import_changelogs


def transactions(database):
    """The number of writes to `items` in each transaction."""
    namespace = f"{database.db.name}.items"
    entries = database.client.local["oplog.rs"].find({"o.applyOps.ns": namespace})
    return [sum(op["ns"] == namespace for op in entry["o"]["applyOps"]) for entry in entries]


@pytest.mark.parametrize("count", [2000, pytest.param(10_000, marks=pytest.mark.soak)])
def test_index_keys_bound_a_batch(project, new_database, count):
    database = new_database("replicated")
    import_changelogs(publish(project.changelogs, {"a": {}}, indexes=["tags"]), database.url)
    tagged = {f"e{n}": {"tags": [f"{hash((n, tag)):x}" for tag in range(60)]} for n in range(count)}
    publish(project.changelogs, tagged, indexes=["tags"])
    project.run("import", "--db", database.url)
    assert (database.db.items.count_documents({}), max(transactions(database))) == (count + 1, 50_000 // 60)


@pytest.mark.parametrize("kind", ["standalone", "replicated"])
def test_a_batch_shrinks_after_a_timeout(project, database):
    publish(project.changelogs, entities := numbered(400, text="x" * 1000))
    with Proxy(
        database.url, lambda sent: len(sent) > 200_000 and writing_to("items")(sent), most=1000
    ) as proxy:
        project.run("import", "--db", f"{proxy.url}&socketTimeoutMS=1000")
    assert (records(database), bool(proxy.held)) == (entities, True)


@pytest.mark.parametrize(("code", "times", "most"), [(388, 1, 100), (112, 2, 100), (112, 1, 400)])
def test_a_batch_shrinks_after_a_refusal_but_not_after_one_conflict(project, new_database, code, times, most):
    database = new_database("replicated")
    publish(project.changelogs, numbered(400))
    fault = {"failCommands": ["insert"], "errorCode": code, "appName": database.db.name}
    database.client.admin.command("configureFailPoint", "failCommand", mode={"times": times}, data=fault)
    import_changelogs(project.changelogs, f"{database.url}&appName={database.db.name}")
    assert (len(records(database)), max(transactions(database))) == (400, most)
