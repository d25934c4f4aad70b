"""A user's working folder: a config, a repository, changelogs, and the command line."""

import json
import os
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from support.repos import Repo
from tagledger.extractor import extract
from tagledger.shared import read_entities
from tagledger.shared.log.chain import Log
from tagledger.shared.queries.status import read_problem_histories

ROOT = Path(__file__).parents[2]
TAGLEDGER = str(Path(sys.executable).with_name("tagledger"))


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, path):
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.config = path / "tagledger.yaml"
        self.changelogs = path / "changelogs"
        self.cache = path / "cache"

    @cached_property
    def repo(self):
        return Repo(self.path / "data.git")

    def write_config(self, **keys):
        self.config.write_text(json.dumps(keys, default=str, indent=1))
        return self

    def configure(self, source=None, **mapping):
        """One source, `data`, and one collection, `items`."""
        mapping = {"files": "*.json", "id": "id"} | mapping
        return self.write_config(
            sources={"data": {"url": self.repo} | (source or {})}, collections={"items": mapping}
        )

    def module(self, name, source):
        (self.path / f"{name}.py").write_text(source)
        return self

    def extract(self, **options):
        return extract(self.config, cache=self.cache, **options)

    def entities(self, collection="items", at=None):
        return read_entities(self.changelogs, collection, at=at)

    def changes(self):
        return [change for section in Log(self.changelogs).sections() for change in section.changes()]

    def changes_in_any_run(self):
        return [structs.replace(change, run=0) for change in self.changes()]

    def ops(self):
        return [(change.revision.revision, change.op, change.id) for change in self.changes()]

    def revisions(self):
        return [section.revision.revision for section in Log(self.changelogs).sections()]

    def problems(self, **options):
        return [history.problem for history in read_problem_histories(Log(self.changelogs), **options)]

    def files(self):
        return sorted(path.name for path in self.changelogs.glob("*.yaml"))

    def start(self, *arguments, env=None, program=(TAGLEDGER,), **options):
        environment = os.environ | {"TAGLEDGER_CACHE": str(self.cache)} | (env or {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen(
            [*program, *map(str, arguments)], cwd=self.path, env=environment, text=True, **options
        )

    def run(self, *arguments, expect=0, **options):
        return finish(self.start(*arguments, **options), expect)


def finish(process, expect=0):
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert "Traceback" not in (err or ""), err
    assert expect is None or process.returncode == expect, f"exit {process.returncode}\n{out}\n{err}"
    return Outcome(process.returncode, out, err)


def items(*ids, **fields):
    return [{"id": entity_id, **fields} for entity_id in ids]
