"""A log that release 1.0.0 left stale, with open problems, catches up by itself."""

import shutil

import pytest

from support import upgrade
from support.project import ROOT


@pytest.fixture
def stale(project):
    list(upgrade.releases(upgrade.lay_out(project)))
    shutil.copytree(ROOT / "tests/frozen/stale", project.changelogs)
    return project


def test_open_problems_stay_open_and_are_not_new(stale):
    keys = [problem.key for problem in stale.problems()]
    result = stale.extract()
    assert (result.exit_code, result.total("problems"), len(keys)) == (0, 0, 5)
    assert [problem.key for problem in stale.problems()] == keys
    assert stale.extract().changelog is None


def test_what_was_stale_lost_or_misread_comes_right(stale):
    assert ("".join(stale.entities()), list(stale.entities("releases"))) == ("abckpqtx", ["v11.0"])
    assert stale.extract().held == {"items": 3}
    assert list(stale.entities()) == ["b", "k", "new", "p", "q", "t", "x"]
    assert list(stale.entities("releases")) == ["v1.0", "v1.2", "v11.0"]
    assert stale.entities("places")["boston"]["zip"] == "02108"


def test_its_problems_can_be_mended(stale):
    stale.extract()
    stale.repo.commit({f"{name}.json": [] for name in ("stays", "loses", "breaks", "typed", "two")}, "v1.3")
    result = stale.extract()
    assert (result.open, result.held, list(stale.entities())) == ({}, {}, ["new", "x"])
