"""Promises 1 and 2, against a naive reader that takes in the whole tree at every revision."""

import json
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from support.project import Project
from tagledger.shared.log.chain import Log
from tagledger.shared.log.fold import fold

BROKEN = "[{"
paths = st.sampled_from(["a.json", "b.json", "c.json", "d.json"])
records = st.fixed_dictionaries(
    {
        "id": st.sampled_from(["p", "q", "r", "s", "t", ""]),
        "n": st.sampled_from([1, 2, 3, "bad"]),
        "x": st.integers(0, 1),
    }
)
contents = st.one_of(
    st.lists(records, max_size=3), st.lists(records, min_size=1, max_size=3), st.sampled_from([BROKEN, None])
)


class NaiveReader:
    def __init__(self):
        self.state, self.changes, self.claims, self.known = {}, [], {}, set()

    def read(self, tag, tree, ignored):
        live, claims, flawed = {}, {}, set()
        orphans = {name for path, names in self.claims.items() if path not in tree for name in names}
        unread = {}
        for path, content in sorted(tree.items()):
            rows = [] if content == BROKEN else content
            claims[path] = {row["id"] for row in rows if row["id"]}
            for row in rows:
                if row["id"] and row["n"] != "bad":
                    live[row["id"]] = ({key: value for key, value in row.items() if key not in ignored}, path)
            if content == BROKEN or any(not row["id"] for row in rows):
                unread[path] = self.claims.get(path, set()) | (set() if path in self.known else orphans)
                flawed.add(path)
        for path, names in unread.items():
            claims[path] |= {name for name in names if name not in live and name in self.state}
        held = {
            name: old for name, old in self.state.items() if any(name in names for names in claims.values())
        }
        before, self.state = self.state, held | live
        for name in before.keys() | self.state.keys():
            old, new = before.get(name), self.state.get(name)
            if old != new:
                op = (
                    "insert" if not old else "remove" if not new else "move" if old[0] == new[0] else "update"
                )
                self.changes.append((tag, name, op))
        self.claims, self.known = claims, flawed | {path for path in claims if claims[path]}


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()))
        self.naive = NaiveReader()
        self.tree, self.trees, self.pending, self.ignored = {}, {}, [], []

    def configure(self, project):
        return project.configure({"url": self.project.repo}, types={"n": "int"}, ignore=self.ignored)

    def commit(self, files, number):
        self.project.repo.commit(files, f"v{number}")
        self.tree = {path: content for path, content in (self.tree | files).items() if content is not None}
        self.trees[number] = self.tree

    @initialize(keeps_order=st.booleans())
    def begin(self, keeps_order):
        self.keeps_order, self.last = keeps_order, 0
        # With no file at all, a changed config would count as mistyped, and hold everything.
        self.release({"a.json": [{"id": "p", "n": 1, "x": 0}], "stays.json": []})
        self.run()

    @rule(files=st.dictionaries(paths, contents, min_size=1, max_size=3))
    def release(self, files):
        self.last += 1
        self.commit(files, self.last)
        self.pending.append(self.last)

    @rule(old=paths, new=paths, breaks=st.booleans())
    def rename(self, old, new, breaks):
        if old in self.tree and old != new:
            self.release({old: None, new: BROKEN if breaks else self.tree[old]})

    @rule()
    def delete_cache(self):
        shutil.rmtree(self.project.cache, ignore_errors=True)

    @rule()
    def run(self):
        assert self.configure(self.project).extract().failures == {}
        for number in self.pending:
            self.naive.read(f"v{number}", self.trees[number], self.ignored)
        self.naive.read(f"v{max(self.trees)}", self.trees[max(self.trees)], self.ignored)
        self.pending = []
        state = fold(Log(self.project.changelogs).sections())
        assert {
            key[1]: (json.loads(bytes(change.doc)), change.file) for key, change in state.items()
        } == self.naive.state
        assert sorted((tag, name, op) for tag, op, name in self.project.ops()) == sorted(self.naive.changes)
        assert self.project.extract().changelog is None

    @precondition(lambda self: not self.keeps_order)
    @rule(back=st.integers(0, 2), files=st.none() | st.dictionaries(paths, contents, max_size=2))
    def move_or_delete_a_tag(self, back, files):
        self.run()
        number = sorted(self.trees)[-1 - back % len(self.trees)]
        if files is not None:
            self.commit(files, number)
            self.pending += [number] * (number == max(self.trees))
        elif len(self.trees) > 1:
            self.project.repo.untag(f"v{number}")
            del self.trees[number]

    @precondition(lambda self: not self.keeps_order)
    @rule()
    def change_the_config(self):
        self.ignored = [] if self.ignored else ["x"]

    def teardown(self):
        try:
            if self.trees:
                self.run()
            if self.trees and self.keeps_order:
                at_once = self.configure(Project(self.project.path / "at_once"))
                at_once.extract()
                assert at_once.changes() == self.project.changes()
                assert at_once.problems(closed_too=True) == self.project.problems(closed_too=True)
        finally:
            shutil.rmtree(self.project.path)


TestConvergence = Machine.TestCase
TestConvergence.settings = settings(
    max_examples=settings.default.max_examples * 2 // 5, stateful_step_count=25
)
