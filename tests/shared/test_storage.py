"""What every storage must do."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest

from support.storages import put, read
from tagledger.shared.log.address import open_storage
from tagledger.shared.log.buckets import downloads, upload
from tagledger.shared.log.overlay import Overlay
from tagledger.shared.log.storage import NameTakenError

LARGE = random.Random(1).randbytes(9_000_000)
SHARED = ["folder", "minio", pytest.param("azurite", marks=pytest.mark.azure)]


@pytest.fixture(params=["memory", *SHARED])
def address(request, tmp_path, monkeypatch):
    # So that LARGE takes the ways of a file that is too large for memory.
    monkeypatch.setattr(upload, "ONE_REQUEST_BYTES", 1 << 20)
    monkeypatch.setattr(downloads, "MEMORY_BYTES", 5 << 20)
    if request.param in ("memory", "folder"):
        return Overlay() if request.param == "memory" else tmp_path
    server = request.getfixturevalue(request.param)
    monkeypatch.setenv(server.endpoint_variable, server.endpoint())
    return server.new_url()


@pytest.mark.parametrize("data", [b"0123456789", LARGE], ids=["small", "large"])
def test_a_file_appears_whole_and_is_never_replaced(address, data):
    storage = open_storage(address)
    first, second, dropped = storage.create("a"), storage.create("a"), storage.create("b")
    for file, content in ((first, data), (second, data[::-1]), (dropped, data)):
        file.write(content[:4])
        file.write(content[4:])
    assert "a" not in storage.names()
    first.commit()
    with pytest.raises(NameTakenError):
        second.commit()
    for file in (first, second, dropped):
        file.discard()
    fresh = open_storage(address)
    assert (fresh.names(), fresh.stamp("a").size, read(fresh, "a") == data) == (["a"], len(data), True)


def test_the_same_bytes_from_another_writer_are_not_ours(address):
    put(open_storage(address), "a", b"same")
    with pytest.raises(NameTakenError):
        put(open_storage(address), "a", b"same")


@pytest.mark.parametrize("expected", [[], ["empty", "missing", "small", "large"]], ids=["ranged", "expected"])
def test_any_range_can_be_read_again_and_again(address, expected):
    files = {"empty": b"", "small": b"0123456789", "large": LARGE}
    for name, data in files.items():
        put(open_storage(address), name, data)
    storage = open_storage(address)
    storage.expect(expected)
    ranges = [(8_999_990, 99), (2, 4), (8, 4), (10, 4), (3, 0), (4_194_300, 9), (0, 1 << 40), (9_000_001, 1)]
    for start, length in 2 * ranges:
        for name, data in reversed(files.items()):
            assert read(storage, name, start, length) == data[start : start + length], (name, start)


def test_names_are_listed_from_any_on(address):
    storage, names = open_storage(address), ["00000001.yaml", "00000002.yaml", "checkpoint-1.bin"]
    assert storage.names() == []
    for name in names:
        put(storage, name, b"x")
    assert [sorted(storage.names(after)) for after in ("", names[0], "a", "z")] == [
        names,
        names[1:],
        names[2:],
        [],
    ]


def test_a_stamp_is_the_same_however_it_is_learnt_until_the_file_is_another(address):
    storage = open_storage(address)
    put(storage, "a", b"one")
    stamp = open_storage(address).stamp("a")
    storage.names()
    assert (storage.stamp("a"), read(storage, "a")) == (stamp, b"one")
    other = open_storage(address)
    other.delete("a")
    put(other, "a", b"three")
    storage.names()
    assert (storage.stamp("a") != stamp, read(storage, "a")) == (True, b"three")


def test_a_deleted_file_is_gone(address):
    storage = open_storage(address)
    put(storage, "a", b"x")
    read(storage, "a")
    for _ in range(2):
        storage.delete("a")
    assert storage.names() == []
    for ask in (storage.stamp, lambda name: read(storage, name)):
        with pytest.raises(FileNotFoundError):
            ask("a")


@pytest.mark.parametrize("address", SHARED, indirect=True)
def test_of_eight_racers_one_gets_each_name(address):
    start, names = Barrier(8, timeout=60), [f"{number}.yaml" for number in range(10)]

    def race(racer):
        storage, won = open_storage(address), []
        for name in names:
            start.wait()
            with suppress(NameTakenError):
                put(storage, name, b"%d" % racer)
                won.append((name, b"%d" % racer))
        return won

    with ThreadPoolExecutor(8) as pool:
        winners = sorted(win for won in pool.map(race, range(8)) for win in won)
    assert winners == [(name, read(open_storage(address), name)) for name in names]
