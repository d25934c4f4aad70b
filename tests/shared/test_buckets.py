"""What a bucket does when its server, its settings or the network are not as they should be."""

import os
import socket
import threading

import pytest
from obstore.exceptions import GenericError
from obstore.store import from_url

from support.buckets import SECRET
from support.logs import publish
from support.storages import put, read
from tagledger.shared import OperationError, UsageError, read_entities
from tagledger.shared.log.address import open_storage
from tagledger.shared.log.buckets import clouds, downloads, upload
from tagledger.shared.log.buckets.client import translate_error
from tagledger.shared.log.storage import NameTakenError

MEGABYTE = 1 << 20


@pytest.fixture(params=["one request", "in parts"])
def either_way(request, monkeypatch):
    if request.param == "in parts":
        monkeypatch.setattr(upload, "ONE_REQUEST_BYTES", 10)


@pytest.fixture
def few_retries(monkeypatch):
    monkeypatch.setattr(clouds, "RETRIES", 1)


def creates(request, name):
    return "If-None-Match" in request.headers and request.path.partition("?")[0].endswith(name)


def objects(url):
    return sorted(
        meta["path"] for meta in from_url(url, client_options={"allow_http": True}).list().collect()
    )


@pytest.mark.parametrize("status", [None, 500])
def test_a_reply_that_is_lost_after_the_create_is_a_success(store, either_way, few_retries, status):
    url, lost = store.new_url(), []

    def lose(request, forward):
        answer = forward()
        if creates(request, "00000001.yaml"):
            lost.append(answer[0])
            return status, {}, b""
        return answer

    with store.relayed(lose):
        publish(url, {"a": {}})
    assert (lost[0] < 300, read_entities(url, "items")) == (True, {"a": {}})
    assert [name for name in objects(url) if not name.startswith(".probe")] == ["00000001.yaml"]


def test_a_lost_refusal_is_no_success(store, either_way, few_retries):
    put(open_storage(url := store.new_url()), "a", b"the first writer")

    def lose(request, forward):
        answer = forward()
        return (None, {}, b"") if creates(request, "/a") else answer

    with store.relayed(lose), pytest.raises(NameTakenError):
        put(open_storage(url), "a", b"the other writer")


def test_a_conflict_with_a_write_that_never_landed_is_tried_again(store, either_way):
    url, answers = store.new_url(), [(409, {}, b"")]
    with store.relayed(
        lambda request, forward: answers.pop() if answers and creates(request, "/a") else forward()
    ):
        put(open_storage(url), "a", b"more than ten bytes")
    assert (answers, read(open_storage(url), "a")) == ([], b"more than ten bytes")


def test_a_server_that_goes_away_after_the_create_leaves_the_outcome_open(store, few_retries):
    gone = []

    def vanish(request, forward):
        answer = forward()
        gone.extend([True] * creates(request, "/a"))
        return (None, {}, b"") if gone else answer

    with (
        store.relayed(vanish),
        pytest.raises(OperationError, match=r"It is unknown whether .*/a was published"),
    ):
        put(open_storage(store.new_url()), "a", b"x")


@pytest.mark.parametrize("ignoring", ["PUT", "POST"], ids=["any create", "only a copy"])
def test_a_store_that_ignores_the_condition_is_refused(s3, monkeypatch, ignoring):
    monkeypatch.setattr(upload, "ONE_REQUEST_BYTES", 10)

    def ignore(request, forward):
        if request.command == ignoring:
            s3.sign_without(request, "If-None-Match")
        return forward()

    with s3.relayed(ignore), pytest.raises(UsageError, match="ignores the condition"):
        publish(url := s3.new_url(), {"a": {}})
    assert open_storage(url).names() == []


def test_the_source_of_a_copy_stays_until_the_copy_is_whole(store, monkeypatch):
    monkeypatch.setattr(upload, "ONE_REQUEST_BYTES", 10)
    url, sources = store.new_url(), []
    direct = from_url(url, client_options={"allow_http": True})

    def copy_slowly(request, forward):
        status, headers, body = forward()
        if request.command == "HEAD" and len(sources) < 2:
            sources.append(len(direct.list(".uploads").collect()))
            headers["Content-Length"] = 0
        return status, headers, body

    with store.relayed(copy_slowly):
        put(open_storage(url), "a", b"more than ten bytes")
    assert (sources, direct.list(".uploads").collect()) == ([1, 1], [])


def test_what_a_killed_upload_left_is_cleared_once_it_is_old(store, monkeypatch):
    url = store.new_url()
    from_url(url, client_options={"allow_http": True}).put(".uploads/00000001.yaml.0", b"x")
    publish(url, {"a": {}})
    assert ".uploads/00000001.yaml.0" in objects(url)
    monkeypatch.setattr(upload, "LEFTOVER_SECONDS", 0)
    publish(url, {"b": {}})
    assert ".uploads/00000001.yaml.0" not in objects(url)


def test_logs_under_one_prefix_or_at_the_top_keep_apart(store):
    outer = store.new_url()
    for url in (outer, f"{outer}/inner/", f"{outer}2"):
        publish(url, {url: {}})
        assert list(read_entities(url, "items")) == [url]
    assert open_storage(outer).names() == ["00000001.yaml"]
    assert open_storage(f"{store.scheme}://logs").names() == []


def asked_bytes(requests):
    ranges = [request.headers["Range"].removeprefix("bytes=").split("-") for request in requests]
    return sum(int(last) - int(first) + 1 for first, last in ranges)


def test_an_expected_file_is_downloaded_once_and_another_only_as_far_as_it_is_read(store, monkeypatch):
    monkeypatch.setattr(downloads, "MEMORY_BYTES", 5 * MEGABYTE)
    put(open_storage(url := store.new_url()), "a", data := os.urandom(10 * MEGABYTE))
    with store.relayed() as requests:
        storage = open_storage(url)
        storage.names()
        requests.clear()
        next(storage.read("a", 0, len(data)))
        read(storage, "a", len(data) - 4096)
        assert (len(requests), asked_bytes(requests) < MEGABYTE) == (2, True)
        requests.clear()
        for start in (len(data) - 1, 0, 0):
            storage.expect(["a"])
            assert read(storage, "a", start) == data[start:]
        assert asked_bytes(requests) == len(data)


def test_expected_files_are_asked_for_at_the_same_time(store):
    url, names = store.new_url(), [f"{number:02}" for number in range(20)]
    for name in names:
        put(open_storage(url), name, name.encode())
    together = threading.Barrier(len(names), timeout=60)

    def gather(request, forward):
        if "Range" in request.headers:
            together.wait()
        return forward()

    with store.relayed(gather) as requests:
        storage = open_storage(url)
        storage.expect(names)
        assert [read(storage, name).decode() for name in names] == names
    assert len(requests) == 1 + len(names)


def test_a_server_that_stays_silent_is_given_up_on(monkeypatch, few_retries):
    monkeypatch.setattr(clouds, "SILENCE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(OperationError, match="doesn't answer"):
            read_entities("s3://logs/log", "items")


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (301, "", "another region"),
        (403, f"<Code>AccessDenied</Code>{SECRET}", r"refused access \(403 AccessDenied\)"),
        (400, "<Code>ExpiredToken</Code>", "refused access"),
        (503, f"<Code>SlowDown</Code>{SECRET}", "answered 503 SlowDown"),
        (200, f"<html><p>{SECRET}", "no usable answer"),
    ],
)
def test_what_a_server_says_is_worded_and_never_repeated(s3, few_retries, status, body, message):
    with (
        s3.relayed(lambda *_: (status, {}, body.encode())),
        pytest.raises((UsageError, OperationError), match=message) as raised,
    ):
        read_entities("s3://logs/log", "items")
    assert SECRET not in str(raised.value)


def test_a_failed_search_for_credentials_says_so():
    error = GenericError("Error performing PUT http://169.254.169.254/latest/api/token in 1s - HTTP error")
    assert "no credentials were found" in str(
        translate_error(error, clouds.CLOUDS["s3"], "s3://logs", "list")
    )


@pytest.mark.parametrize(
    ("url", "variables", "message"),
    [
        ("s3://logs", {"AWS_ACCESS_KEY_ID": f"{SECRET}\n"}, "AWS_ACCESS_KEY_ID holds a space, a line break"),
        ("s3://logs", {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "AWS_ENDPOINT_URL should be a plain URL"),
        ("s3://logs", {"AWS_ENDPOINT_URL": f"http://u:{SECRET}@127.0.0.1:1"}, "should be a plain URL"),
        ("az://logs", {"AZURE_STORAGE_ACCOUNT_KEY": f"!{SECRET}"}, "a setting is missing or malformed"),
        (f"az://logs/log?sig={SECRET}", {}, "Write a bucket's URL as az://BUCKET/PREFIX"),
        (f"gs://user:{SECRET}@logs/log", {}, "Write a bucket's URL as gs://"),
        ("s3://logs/a/../b", {}, "Write a bucket's URL"),
        ("s3://", {}, "Write a bucket's URL"),
    ],
)
def test_a_malformed_url_or_variable_is_refused_before_any_request(monkeypatch, url, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=message) as raised:
        read_entities(url, "items")
    assert SECRET not in str(raised.value)


def test_a_client_for_googles_store_can_be_made():
    assert repr(clouds.connect(clouds.CLOUDS["gs"], "logs", "a/b", long_timeout=False)).startswith("GCSStore")
    assert open_storage("gs://logs/a/b/").locate("c") == "gs://logs/a/b/c"
