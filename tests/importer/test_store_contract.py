"""The promises that `Store` and `Writer` make, checked on each store without an import around them."""

import threading

import pytest
from pymongo.errors import AutoReconnect

from support.databases import Sqlite, records
from tagledger.importer.stores.connect import open_store
from tagledger.importer.stores.mongo.commands import BatchSender
from tagledger.importer.stores.writes import Layout, Origin, Write, in_batches

LOG = "default"


def entity(entity_id, doc=b'{"n":1}', *, mode="insert", log=LOG, source="data"):
    origin = Origin(log, source, "v1", None, "a.json")
    return Write(mode, "items", entity_id, doc, origin, Layout(holds_entities=True))


def write(store, writes, *, log=LOG, batch_size=10_000):
    with store.lease(log, 30) as writer:
        writer.write(["items"], in_batches(writes, store.encode, batch_size), batch_size)


def ids(rows):
    return [row[0] for row in rows]


@pytest.fixture
def store(database):
    """A store with the log's documents `a`, `b` and `c`, among documents of every other kind."""
    with open_store(database.url) as store:
        write(store, [entity("c"), entity("a"), entity("b", b'{"n":2,"x":{"y":"z"}}', source="more")])
        write(store, [entity("foreign", log="other")], log="other")
        database.put("items", {"_id": "unmarked", "n": 1})
        database.put("items", {"_id": "old", "_origin": {"log": LOG, "source": "data"}})
        database.put("items", {"_id": "copy", "_origin": {"log": LOG, "source": "data", "id": "a"}})
        database.put("items", {"_id": "theirs", "_origin": "Peru"})
        yield store


def test_find_rows_gives_the_matches_within_the_bounds_in_order(store):
    of_log = {"_origin.log": LOG}
    assert ids(store.find_rows("items", of_log)) == ["a", "b", "c", "copy", "old"]
    assert ids(store.find_rows("items", of_log, "a", "c")) == ["b", "c"]
    assert ids(store.find_rows("items", of_log, "c", "c")) == []
    assert ids(store.find_rows("items", of_log | {"x.y": "z"})) == ["b"]
    assert ids(store.find_rows("items", {}, "old")) == ["theirs", "unmarked"]
    assert dict(store.find_rows("items", of_log))["a"] == store.encode(entity("a"))
    assert ids(store.find_rows("missing", of_log)) == []


def test_find_rows_keeps_its_bounds_when_it_matches_on_the_id(store):
    assert next(store.find_rows("items", {"_id": "a"}, "a"), None) is None
    assert ids(store.find_rows("items", {"_id": "a"})) == ["a"]


def test_find_rows_passes_over_ids_that_are_not_text(database, store):
    database.put("items", {"_id": b"bytes", "_origin": {"log": LOG}})
    assert ids(store.find_rows("items", {"_origin.log": LOG}, "copy")) == ["old"]


def test_scan_gives_the_logs_documents_and_the_unmarked_but_no_copy(store):
    scanned = list(store.scan("items", LOG))
    assert sorted(ids(scanned)) == ["a", "b", "c", "old", "unmarked"]
    assert ("a", "string", store.encode(entity("a"))) in scanned
    unverified = store.scan("items", LOG, unverified_only=True)
    has_origin = {stored.id: "_origin" in store.decode(stored.data) for stored in unverified}
    assert has_origin == {"old": True, "unmarked": False}
    assert ids(store.scan("missing", LOG)) == []


def test_get_origins_gives_the_origin_of_each_id_that_is_taken(database, store):
    database.put("items", {"_id": "7", "_origin": {"log": LOG, "id": 7}})
    free = [f"free{number}" for number in range(6000)]
    origins = store.get_origins("items", ["a", *free, "7", "old", "copy", "unmarked", "theirs"], "string")
    assert origins.pop("theirs") is not None
    assert origins == {
        "a": {"log": LOG, "source": "data", "revision": "v1", "commit": None, "file": "a.json", "id": "a"},
        "7": {"log": LOG, "id": "7"},
        "old": {"log": LOG, "source": "data"},
        "copy": {"log": LOG, "source": "data", "id": "a"},
        "unmarked": None,
    }
    assert store.get_origins("missing", ["a"], "string") == {}


def test_count_goes_by_source_and_leaves_copies_out(database, store):
    assert store.count("items", LOG) == {"data": 3, "more": 1}
    assert store.count("items", "other") == {"data": 1}
    assert store.count("missing", LOG) == {}
    database.put("items", {"_id": "sourceless", "_origin": {"log": "other"}})
    assert store.count("items", "other") == {"data": 1, "None": 1}


def test_reading_creates_no_file(tmp_path):
    database = Sqlite(tmp_path)
    with open_store(database.url) as store:
        assert not [*store.scan("items", LOG), *store.find_rows("items", {}), *store.count("items", LOG)]
        assert store.get_origins("items", ["a"], "string") == {}
    assert not database.path.exists()


def test_a_scan_of_3000_documents_takes_a_few_requests(mongo):
    with open_store(mongo.url) as store:
        write(store, [entity(f"e{number}") for number in range(3000)])
        with mongo.profiled() as operations:
            assert len(set(ids(store.scan("items", LOG)))) == 3000
    # There is one page, and an empty reply for each of the four types of id.
    assert 1 <= sum(operation["ns"].endswith(".items") for operation in operations) <= 5


def test_faults_are_still_retried_after_a_swap_in_overlapping_batches(mongo, monkeypatch):
    def numbered(numbers, mode):
        return [entity(f"e{key}", b'{"n":%d}' % number, mode=mode) for key, number in enumerate(numbers)]

    send, faults = BatchSender.send, [AutoReconnect("lost")]
    refused = threading.Event()

    def send_with_a_fault(self, batch, options, *, shortcuts):
        """Keep the second batch in flight until the first is refused, and then fail it once."""
        if batch[0][0].id == "e1000" and faults:
            refused.wait(10)
            threading.Event().wait(0.5)
            raise faults.pop()
        try:
            send(self, batch, options, shortcuts=shortcuts)
        finally:
            refused.set()

    with open_store(f"{mongo.url}{'&' if '?' in mongo.url else '?'}socketTimeoutMS=3000") as store:
        write(store, numbered(range(2000), "insert"))
        # The writer doesn't know of this index, as when the application builds it during an import.
        mongo.add_index("items", "n", "by_n", unique=True)
        monkeypatch.setattr(BatchSender, "send", send_with_a_fault)
        write(store, numbered([1, 0, *range(2, 2000)], "replace"), batch_size=1000)
        # The unanswered write was waited out and counted, so that it can't overtake a later one.
        assert store.read_positions()[LOG].get("doubts") == 1
    assert (records(mongo)["e0"], records(mongo)["e1"]) == ({"n": 1}, {"n": 0})
