"""The application's unique indexes: values may pass between our documents, and a true clash is named."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.databases import compared_drift, records
from support.logs import publish
from tagledger.importer import import_changelogs
from tagledger.shared import OperationError


def coded(**codes):
    return {name: code and {"code": code} for name, code in codes.items()}


@pytest.fixture
def indexed(project, database):
    import_changelogs(publish(project.changelogs, coded(a="1", b="2", c="3")), database.url)
    database.add_index("items", "code", "by_code", unique=True)
    return database


@pytest.mark.parametrize(
    "changes",
    [coded(z="1", a=None), coded(a="2", b="1"), coded(a="2", b="3", c="1"), coded(z="1", a="2", b="4")],
    ids=["rename", "swap", "ring", "chain"],
)
@pytest.mark.parametrize("batch_size", [1, 10_000])
def test_values_pass_from_one_document_to_another(project, indexed, changes, batch_size):
    import_changelogs(publish(project.changelogs, changes), indexed.url, batch_size=batch_size)
    assert records(indexed) == project.entities()
    assert compared_drift(project.changelogs, indexed.url) == {}


@pytest.mark.parametrize(
    ("changes", "refused", "holder"),
    [(coded(a="2"), "a", "b"), (coded(y="7", z="7"), "z", "y"), (coded(a="9"), "a", "theirs")],
)
def test_a_true_clash_names_the_index_and_both_ids(project, indexed, changes, refused, holder):
    indexed.put("items", {"_id": "theirs", "code": "9"})
    with pytest.raises(OperationError, match=f"index `by_code` of `items`.*`{refused}`, since `{holder}`"):
        import_changelogs(publish(project.changelogs, changes), indexed.url)
    assert records(indexed).items() >= coded(a="1", b="2", c="3").items()
    import_changelogs(publish(project.changelogs, {refused: {"code": "8"}}), indexed.url)
    assert compared_drift(project.changelogs, indexed.url) == {}


assignments = st.lists(st.sampled_from("abcdef"), unique=True).flatmap(
    lambda ids: st.tuples(st.permutations(range(6)), st.permutations(range(6))).map(
        lambda both: {name: {"x": x, "y": y} for name, x, y in zip(ids, *both, strict=False)}
    )
)


@settings(max_examples=10)
@given(st.lists(assignments, min_size=2, max_size=4))
def test_any_state_that_the_indexes_allow_can_follow_any_other(tmp_path, new_database, kind, states):
    database, log = new_database(kind), tmp_path / "log"
    shutil.rmtree(log, ignore_errors=True)
    import_changelogs(publish(log, {"a": {"x": 0, "y": 0}}), database.url)
    for field in "xy":
        database.add_index("items", field, f"by_{field}", unique=True)
    for state in states:
        import_changelogs(publish(log, state | {n: None for n in "abcdef" if n not in state}), database.url)
        assert records(database) == state


@pytest.mark.parametrize(
    ("keys", "options", "one", "two", "one_again"),
    [
        ("v", {"collation": {"locale": "en", "strength": 2}}, "x", "y", "X"),
        ("v", {"partialFilterExpression": {"v": {"$type": "string"}}}, "x", "y", "x"),
        ("v", {"sparse": True}, ["x", "p"], ["y"], ["q", "x"]),
        ([("v.n", 1), ("absent", -1)], {}, {"n": 1}, {"n": 2}, {"n": 1.0}),
    ],
)
def test_a_swap_under_each_kind_of_index(project, mongo, keys, options, one, two, one_again):
    mongo.db.items.create_index(keys, unique=True, **options)
    import_changelogs(publish(project.changelogs, {"a": {"v": one}, "b": {"v": two}}), mongo.url)
    import_changelogs(publish(project.changelogs, {"a": {"v": two}, "b": {"v": one_again}}), mongo.url)
    assert records(mongo) == project.entities()


@pytest.mark.parametrize("required", ["", "NOT NULL"])
def test_a_swap_in_sqlite_keeps_the_applications_columns(project, new_database, required):
    database = new_database("sqlite")
    database.sql(
        "CREATE TABLE items (_id TEXT PRIMARY KEY, doc TEXT, _origin TEXT, views INTEGER, "
        f"code AS (json_extract(doc, '$.code')) {required} UNIQUE ON CONFLICT REPLACE)"
    )
    import_changelogs(publish(project.changelogs, coded(a="1", b="2")), database.url)
    database.sql("UPDATE items SET views = 41")
    import_changelogs(publish(project.changelogs, coded(a="2", b="1")), database.url)
    assert sorted(database.sql("SELECT _id, code, views FROM items")) == [("a", "2", 41), ("b", "1", 41)]
    with pytest.raises(OperationError, match=r"`sqlite_autoindex_items_2`.*`c`, since `b`"):
        import_changelogs(publish(project.changelogs, coded(c="1")), database.url)


@pytest.mark.parametrize("kind", ["sqlite"])
def test_a_swap_in_sqlite_is_no_deletion_to_the_applications_triggers(project, indexed):
    indexed.sql("CREATE TABLE notes AS SELECT _id AS item FROM items")
    indexed.sql("CREATE TRIGGER tidy AFTER DELETE ON items BEGIN DELETE FROM notes WHERE item = old._id; END")
    import_changelogs(publish(project.changelogs, coded(a="2", b="1")), indexed.url)
    assert (records(indexed), len(indexed.sql("SELECT * FROM notes"))) == (project.entities(), 3)
