"""What release 1.0.0 wrote is converted as it is decoded, also from a later base or checkpoint."""

import hashlib
import shutil

import pytest
from msgspec import json, structs

from support import upgrade
from support.checkpoints import checkpoints, forced
from support.frozen import FROZEN
from tagledger.extractor import compact, redact
from tagledger.shared.errors import LogError
from tagledger.shared.format.model import ANY_ROW, Problem
from tagledger.shared.format.upgrade import upgrade_problem
from tagledger.shared.log.chain import Log
from tagledger.shared.log.pages import PageWriter
from tagledger.shared.state.restore import fold_at, rebuild_checkpoint_pages

UNCODED = Problem("key", "error", "data", "v1", "cause", collection="items", file="a.csv")


@pytest.fixture
def old(project):
    list(upgrade.releases(upgrade.lay_out(project)))
    shutil.copytree(FROZEN / "stale", project.changelogs)
    return project


@pytest.fixture(params=["format 1", "base", "checkpoint"])
def carried(request, old):
    """The same log, with its open problems in each kind of file that can hold them."""
    if request.param != "format 1":
        with forced(request.param == "checkpoint"):
            compact(old.changelogs, cache=old.cache)
    assert bool(checkpoints(old.changelogs)) == (request.param == "checkpoint")
    return old


@pytest.mark.parametrize(
    ("fields", "is_unreadable"),
    [
        ({"cause": "its handler raised RuntimeError at hooks.py:3"}, True),
        ({"cause": "is not valid JSON: Input data was truncated", "line": 1}, True),
        ({"cause": "the row has 3 cells", "line": 7}, False),
        ({"cause": "has no usable id: `id` is blank", "record": "#2"}, False),
    ],
)
def test_an_old_problem_tells_its_extent_and_encodes_as_before(fields, is_unreadable):
    stored = structs.replace(UNCODED, **fields)
    converted = upgrade_problem(stored)
    assert (converted.is_unreadable, converted.is_classified) == (is_unreadable, False)
    assert json.encode(converted) == json.encode(stored)


def test_a_problem_with_a_code_is_left_alone():
    problem = structs.replace(UNCODED, code="type")
    assert upgrade_problem(problem) is problem


def test_open_problems_are_converted_wherever_they_are_stored(carried):
    assert {p.file: (p.is_unreadable, p.disputed_id) for p in carried.problems()} == {
        "two.json": (False, "x"),
        "stays.json": (False, None),
        "breaks.json": (True, None),
        "loses.json": (False, None),
        "typed.json": (False, None),
    }
    shown = carried.run("problems", "--json").json["problems"]
    assert [problem["code"] for problem in shown] == [None] * 5
    carried.run("verify")


def test_only_a_hold_that_came_with_a_new_problem_has_a_reason(carried):
    _, claims = fold_at(Log(carried.changelogs)).ledger.findings()
    reasons = {
        entity_id: json.decode(json.encode(claim)).get("by")
        for entity_id, by_place in claims.of_collection("items").items()
        for claim in by_place.values()
        if claim.hold == "unread"
    }
    assert reasons == {"a": None, "c": None, "k": [ANY_ROW], "p": [ANY_ROW]}


def test_the_next_run_keeps_the_keys_and_a_dispute_ends_with_its_id(carried):
    keys = {problem.file: problem.key for problem in carried.problems()}
    assert carried.extract().total("problems") == 0
    assert {problem.file: problem.key for problem in carried.problems()} == keys
    carried.repo.commit({"two.json": []}, "v1.3")
    carried.extract()
    assert {problem.file for problem in carried.problems()} == keys.keys() - {"two.json"}


def test_a_redaction_hides_every_old_cause_since_it_could_quote_anything(old):
    redact(old.changelogs, "items", fields=["n"], cache=old.cache)
    assert ["redacted" in problem.cause for problem in old.problems()] == [True] * 5


@pytest.mark.parametrize(
    ("folder", "digest"),
    [
        ("stale", "25aaeb8e90d4fe9c"),
        ("changelogs", "808a8d880ec2b07c"),
        ("interrupted/changelogs", "813901c22f7c0691"),
    ],
)
def test_its_checkpoint_has_the_bytes_that_release_2_gave_it(folder, digest):
    """The digests are of the table of contents that release 2.0.0 makes, which covers every page."""
    log = Log(FROZEN / folder)
    contents = rebuild_checkpoint_pages(log, log.runs, PageWriter(len))
    assert hashlib.sha256(contents).hexdigest()[:16] == digest


def test_its_digest_covers_the_whole_file(old):
    path = old.changelogs / "00000001.yaml"
    edited = path.read_bytes().replace(b"boston", b"austin")
    path.unlink()
    path.write_bytes(edited)
    with pytest.raises(LogError, match="was changed after it was written"):
        Log(old.changelogs).changelog(1).header  # noqa: B018
