"""Commands that run while a plain `cp -r` of identical files goes over the folder, again and again."""

import random
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial

import pytest

from support.databases import Sqlite, records
from support.project import items
from tagledger.importer import import_changelogs
from tagledger.shared import LogError, OperationError

COUNTS = [12, pytest.param(200, marks=pytest.mark.soak)]
IDS = range(3000)


@pytest.fixture
def copied_over(project, repo):
    """A log of two runs, and a way to have it copied over at moments that a seed spreads out."""
    project.configure()
    for version in (1, 2):
        for part in range(5):
            files = {f"{part}.json": items(*IDS[part::5], version=version, text="x" * 400)}
            repo.commit(files, f"v{version}.{part}")
        project.extract()
    original = shutil.copytree(project.changelogs, project.path / "original")
    chance = random.Random(1)

    @contextmanager
    def copying():
        done = threading.Event()

        def copy():
            while not done.wait(chance.uniform(0, 0.06)):
                subprocess.run(["cp", "-r", f"{original}/.", project.changelogs], check=True)

        (thread := threading.Thread(target=copy)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    return copying


def outcome(copying, work, is_right):
    """A copy that is under way is a reason to retry, and nothing worse."""
    ended = "done"
    try:
        with copying():
            work()
    except LogError:
        return "called damaged"
    except OperationError:
        ended = "retried"
        work()
    return ended if is_right() else "wrong"


@pytest.mark.parametrize("count", COUNTS)
def test_no_import_succeeds_with_wrong_data(project, copied_over, count):
    right, database, outcomes = project.entities(), Sqlite(project.path), Counter()
    work = partial(import_changelogs, project.changelogs, database.url)
    for _ in range(count):
        outcomes[outcome(copied_over, work, lambda: records(database) == right)] += 1
        database.close()
    print(outcomes)
    assert outcomes.keys() <= {"done", "retried"}


@pytest.mark.parametrize("count", COUNTS)
def test_no_extract_publishes_a_false_change(project, repo, copied_over, count):
    repo.commit({"0.json": items(*IDS[::5], "new", version=2, text="x" * 400)}, "v3")
    right, outcomes = [*project.ops(), ("v3", "insert", "new")], Counter()
    for _ in range(count):
        outcomes[outcome(copied_over, project.extract, lambda: project.ops() == right)] += 1
        (project.changelogs / "00000003.yaml").unlink(missing_ok=True)
    print(outcomes)
    assert outcomes.keys() <= {"done", "retried"}
