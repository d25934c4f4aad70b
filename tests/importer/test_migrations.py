"""A database of an earlier layout is upgraded by its next import, and by nothing that only reads."""

import signal

import pytest

from support.databases import compared_drift, contents, records
from support.frozen import FROZEN, thaw
from support.logs import publish
from support.signaller import signalling
from tagledger.extractor import compact, redact
from tagledger.importer import import_changelogs, store_status, wait_for_import
from tagledger.shared import LogError, RefusedError

POSITIONS = "_tagledger_positions"


@pytest.fixture(params=["sqlite", "standalone"])
def kind(request):
    return request.param


def as_layout_2(database):
    """Take away all that layout 3 added."""
    position = database.documents(POSITIONS)["default"]
    added = ("layout", "layout_stamp", "id_pages", "fields_incomplete")
    database.put(POSITIONS, {key: value for key, value in position.items() if key not in added})
    database.drop("_tagledger_ids")


def test_reading_changes_nothing_and_an_idle_import_upgrades(database):
    log, old = FROZEN / "format2/changelogs", thaw(FROZEN / "format2", database)
    rate = old.documents("rates")["eur"]
    untouched = contents(old, bookkeeping=True)
    assert wait_for_import(old.url, timeout=0) and contents(old, bookkeeping=True) == untouched
    old.put("rates", {key: value for key, value in rate.items() if key != "_origin"})
    before = contents(old, bookkeeping=True)
    assert store_status(log, old.url).missing == {}
    assert import_changelogs(log, old.url, dry_run=True).idle
    assert compared_drift(log, old.url) == {}
    assert contents(old, bookkeeping=True) == before

    assert import_changelogs(log, old.url).idle
    assert old.documents(POSITIONS)["frozen"]["layout"] == 3
    upgraded = contents(old, bookkeeping=True)
    assert import_changelogs(log, old.url).idle and contents(old, bookkeeping=True) == upgraded
    # The journal has the pinned state: `eur` is ours, and `usd` comes only after the pin.
    old.put("rates", {"_id": "usd"})
    with pytest.raises(RefusedError, match=r"has 1 document .*\(usd\)"):
        import_changelogs(log, old.url, unpin=["bank"])


def test_the_first_import_that_has_changes_writes_the_whole_journal(project, database):
    log = publish(project.changelogs, {"a": {"n": 1}, "b": {"n": 1}})
    import_changelogs(log, database.url)
    as_layout_2(database)
    assert not import_changelogs(publish(log, {"c": {}}), database.url).reconciled
    for name in "ac":
        database.put("items", {"_id": name})
    compact(publish(log, {"a": None, "c": None}), before="head", cache=project.cache)
    import_changelogs(log, database.url)
    assert records(database) == {"b": {"n": 1}}


def test_after_a_rewrite_the_base_identifies_unmarked_documents(project, database):
    log = publish(project.changelogs, {name: {"secret": 1} for name in "abc"})
    import_changelogs(log, database.url)
    as_layout_2(database)
    for name in ("a", "b", "theirs"):
        database.put("items", {"_id": name, "secret": 1})
    redact(log, "items", ids=["a"], cache=project.cache)
    redact(log, "items", fields=["secret"], cache=project.cache)
    import_changelogs(log, database.url)
    assert records(database) == {"b": {}, "c": {}, "theirs": {"secret": 1}}


def test_one_that_the_base_no_longer_names_is_not_left_unnoticed(project, database):
    log = publish(project.changelogs, {"a": {"n": 1}, "b": {"secret": 1}})
    import_changelogs(log, database.url)
    as_layout_2(database)
    database.put("items", {"_id": "b", "secret": 1})
    compact(publish(publish(log, {"b": None}), {"c": {}}), before=3, cache=project.cache)
    with pytest.raises(RefusedError, match=r"lost `_origin`.*\(b\).*--reconcile"):
        import_changelogs(log, database.url)
    import_changelogs(log, database.url, reconcile=True)
    assert records(database).keys() == {"a", "b", "c"}


def test_a_journal_that_an_older_importer_has_passed_by_is_not_trusted(project, mongo):
    log = publish(project.changelogs, {"a": {}})
    import_changelogs(log, mongo.url)
    position, journal = mongo.documents(POSITIONS)["default"], mongo.documents("_tagledger_ids")
    import_changelogs(publish(log, {"a": None, "b": {"n": 1}}), mongo.url)
    # An older importer would have left the journal, and the keys that it doesn't know, as they were.
    mongo.add(POSITIONS, "default", **{key: position[key] for key in ("layout_stamp", "id_pages")})
    mongo.db["_tagledger_ids"].delete_many({"_id": {"$nin": list(journal)}})
    for name in "ab":
        mongo.put("items", {"_id": name, "n": 1})
    import_changelogs(publish(log, {"b": {"n": 2}}), mongo.url, reconcile=True)
    assert records(mongo) == {"a": {"n": 1}, "b": {"n": 2}}


def test_a_killed_upgrade_of_layout_1_still_erases_fields_that_only_the_old_past_had(project, mongo):
    log = publish(project.changelogs, {"a": {"n": 1, "dropped": 1}})
    import_changelogs(log, mongo.url)
    mongo.db[POSITIONS].update_one(
        {}, {"$unset": {"summarised": 1}, "$set": {"summary": "null", "fields": "{}"}}
    )
    compact(publish(log, {"a": {"n": 2}}), before="head", cache=project.cache)
    arguments = ["import", "--db", mongo.url, "--lease-seconds", "1"]
    project.run(*arguments, program=signalling("KILL", "import.before-write#1"), expect=-signal.SIGKILL)
    import_changelogs(log, mongo.url)
    assert records(mongo) == {"a": {"n": 2}}


def test_a_newer_layout_is_refused(project, database):
    log = publish(project.changelogs, {"a": {}})
    import_changelogs(log, database.url)
    database.add(POSITIONS, "default", layout=4)
    with pytest.raises(LogError, match=r"layout 4.*Upgrade tagledger"):
        import_changelogs(publish(log, {"b": {}}), database.url)
    assert list(records(database)) == ["a"]
