"""What a run records doesn't depend on the order of Python's sets, which differs between processes."""

import json
import os
import subprocess
import sys

import pytest

# Plays releases, each under its own mapping, and prints the changes and findings in the log's order.
PLAY = """
import json, sys
from pathlib import Path
from tagledger.shared.log.chain import Log
from support.project import Project

project = Project(Path(sys.argv[1]))
for number, (mapping, files) in enumerate(json.loads(sys.argv[2])):
    if files:
        project.repo.commit(files, f"v{number}")
    project.configure(**mapping).extract(workers=1)
for section in Log(project.changelogs).sections():
    findings = section.findings()
    print([(change.op, change.id, change.place.file) for change in section.changes()])
    print([(note.id, *note.more_ids) for note in findings.claims])
    print([(problem.file, problem.cause) for problem in findings.problems])
"""
RIVALS = {f"{name}{n}.json": [{"id": name, "n": n}] for name in "abcdefgh" for n in (1, 2)}
WHERE = {"where": "p && q && r && s"}
UNIQUE = {"indexes": [{"fields": ["code"], "unique": True}]}
# Only once they are merged do these records have a code, and then they all have the same.
LAYERS = RIVALS | {f"{name}1.json": [{"id": name, "code": 1}] for name in "abcdefgh"}


@pytest.mark.parametrize(
    "releases",
    [
        pytest.param([({}, RIVALS), ({"merge": True}, {})], id="claim notes after an edit of the rules"),
        pytest.param([(UNIQUE, LAYERS), (UNIQUE | {"merge": True}, {})], id="who gets a unique value"),
        pytest.param(
            [
                (WHERE, {"x.json": [{"id": "a", **dict.fromkeys("pqrs", 1)}]}),
                (WHERE, {"x.json": [{"id": "a"}]}),
            ],
            id="which lost field of where is named",
        ),
    ],
)
def test_the_log_is_the_same_under_any_hash_seed(tmp_path, releases):
    def play(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-c", PLAY, tmp_path / seed, json.dumps(releases)]
        return subprocess.check_output(command, env=environment, text=True)

    assert play("1") == play("2") == play("3")
