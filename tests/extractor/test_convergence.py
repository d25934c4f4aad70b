"""Promises 1 and 2, against a naive reader that takes in the whole tree at every revision."""

import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from support import checkpoints, naive
from support.naive import BROKEN
from support.project import Project
from tagledger.shared.log.chain import Log
from tagledger.shared.state.restore import fold_at
from tagledger.shared.state.upkeep import verify_checkpoints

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


numbers = st.integers(1, 40)
edits = st.dictionaries(paths, contents, min_size=1, max_size=3)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()))
        self.patches, self.harmed = ExitStack(), set()
        self.mapping = naive.NaiveMapping()
        # Commit -> its parent and its tree; a tag's number -> its commit.
        self.parents, self.trees, self.tags = {}, {None: {}}, {}
        self.ignored, self.weight = [], 1
        # As of the last run.
        self.stood_at, self.ran_with, self.releases = None, None, {}

    def configure(self, project):
        project.module("hooks", f"WEIGHT = {self.weight}\n{naive.HANDLER}")
        source = {"url": self.project.repo, "handler": "hooks:handle"}
        return project.configure(source, types={"n": "int"}, ignore=self.ignored)

    @property
    def order(self):
        return naive.in_order(self.tags, self.parents)

    @property
    def newest(self):
        return self.tags[self.order[-1]] if self.tags else None

    def commit(self, files, number, parent):
        commit = self.project.repo.commit(files, f"v{number}", parent=parent).git("rev-parse", "main")
        self.parents[commit], self.tags[number] = parent, commit
        tree = self.trees[parent] | files
        self.trees[commit] = {path: content for path, content in tree.items() if content is not None}

    @initialize(keeps_order=st.booleans(), with_checkpoints=st.sampled_from([True, True, False]))
    def begin(self, keeps_order, with_checkpoints):
        self.keeps_order, self.with_checkpoints = keeps_order, with_checkpoints
        if with_checkpoints:
            self.patches.enter_context(checkpoints.in_miniature())
        # With no file at all, a changed config would count as mistyped, and hold everything.
        self.commit({"a.json": [{"id": "p", "n": 1, "x": 0}], "stays.json": []}, 20, None)
        self.run()

    @rule(files=edits, number=numbers)
    def release(self, files, number):
        """Whatever its number, since it descends from the newest."""
        if number not in self.tags:
            self.commit(files, number, self.newest)

    @rule(path=paths, rows=st.lists(records, max_size=2), number=numbers)
    def release_that_keeps_the_bad_records(self, path, rows, number):
        old = self.trees[self.newest].get(path, BROKEN)
        self.release({path: rows + [row for row in old if old != BROKEN and not row["id"]]}, number)

    @rule(old=paths, new=paths, breaks=st.booleans(), number=numbers)
    def rename(self, old, new, breaks, number):
        if old in (tree := self.trees[self.newest]) and old != new:
            self.release({old: None, new: BROKEN if breaks else tree[old]}, number)

    @precondition(lambda self: not self.keeps_order)
    @rule(files=edits, number=numbers, back=st.integers(0, 5))
    def branch_off_or_move_a_tag(self, files, number, back):
        self.commit(files, number, list(self.parents)[-1 - back % len(self.parents)])

    @precondition(lambda self: not self.keeps_order)
    @rule(back=st.integers(0, 2), files=st.none() | edits)
    def move_or_delete_a_recent_tag(self, back, files):
        number = self.order[-1 - back % len(self.tags)]
        if files is not None:
            self.commit(files, number, self.tags[number])
        elif len(self.tags) > 1:
            self.project.repo.untag(f"v{number}")
            del self.tags[number]

    @precondition(lambda self: not self.keeps_order)
    @rule(mapping=st.booleans())
    def edit_the_mapping_or_the_handler(self, mapping):
        if mapping:
            self.ignored = [] if self.ignored else ["x"]
        else:
            self.weight += 1

    @rule()
    def delete_cache(self):
        shutil.rmtree(self.project.cache, ignore_errors=True)

    @precondition(lambda self: self.with_checkpoints)
    @rule(kind=st.sampled_from(checkpoints.HARMS), seed=st.integers(0, 99))
    def harm_the_checkpoints(self, kind, seed):
        checkpoints.harm(self.project.changelogs, kind, seed)
        self.harmed.update(path.name for path in checkpoints.checkpoints(self.project.changelogs))

    @rule(checkpoint=st.booleans())
    def run(self, checkpoint=True):
        before = Log(self.project.changelogs, missing_ok=True).end
        with checkpoints.forced(checkpoint and self.with_checkpoints):
            assert self.configure(self.project).extract().failures == {}
        log = Log(self.project.changelogs)
        assert {name for name, verdict in verify_checkpoints(log) if verdict != "sound"} <= self.harmed
        stops = [(f"v{number}", self.tags[number]) for number in self.order]
        moves = [section.revision for section in log.sections(before) if not section.revision.kind]
        moves = [(move.revision, move.commit) for move in moves if not move.rereads]
        if self.stood_at in stops:
            assert moves == stops[stops.index(self.stood_at) + 1 :]
            if self.ran_with != self.ignored:
                next_tree = self.trees[moves[0][1]] if moves else None
                self.mapping.read(f"edit-{log.runs}", self.trees[self.stood_at[1]], self.ignored, next_tree)
        else:
            assert moves and moves == stops[-len(moves) :]
        for tag, commit in moves:
            self.mapping.read(tag, self.trees[commit], self.ignored)
        self.stood_at, self.ran_with = stops[-1], self.ignored
        self.check_the_mapping(log)
        self.check_the_handler(stops)
        assert self.project.extract().changelog is None

    def check_the_mapping(self, log):
        state = fold_at(log).entities["items"].live_changes()
        found = {change.id: (json.loads(bytes(change.doc)), change.file) for change in state}
        assert found == self.mapping.state
        changes = [change for change in self.project.changes() if change.collection == "items"]
        assert sorted((c.revision.revision, c.id, c.op) for c in changes) == sorted(self.mapping.changes)

    def check_the_handler(self, stops):
        fresh = naive.handled([(tag, self.trees[commit]) for tag, commit in stops], self.weight)
        failing = any(problem.code == "handler" for problem in self.project.problems())
        assert failing == (stops[-1][0] not in fresh)
        # While it fails, a new start may leave the entities as they were.
        allowed = [fresh, self.releases] if failing and not self.keeps_order else [fresh]
        self.releases = self.project.entities("releases")
        assert self.releases in allowed

    def teardown(self):
        try:
            if self.tags:
                self.run()
            if self.tags and self.keeps_order:
                at_once = self.configure(Project(self.project.path / "at_once"))
                self.patches.close()
                at_once.extract()
                self.patches.enter_context(checkpoints.in_miniature())
                assert at_once.changes_in_any_run() == self.project.changes_in_any_run()
                assert at_once.problems(closed_too=True) == self.project.problems(closed_too=True)
        finally:
            self.patches.close()
            shutil.rmtree(self.project.path)


TestConvergence = Machine.TestCase
TestConvergence.settings = settings(
    max_examples=settings.default.max_examples * 2 // 5, stateful_step_count=25
)
