"""Reading a source through a mapping whose ids hold `$tag`."""

from collections.abc import Callable
from functools import partial
from itertools import chain, groupby, islice

from ...shared.format.model import Reading
from ..trees import Commit
from .base import Results, Setting, Step, Steps
from .collection import MappedCollection
from .mapped import Mapped, ParsedFiles
from .parsing import Task
from .vanished import resolve_vanished


class PerTagReader(Mapped):
    """Each tag has entities of its own, so it reads every tag whole, late and deleted ones too."""

    def __init__(self, collection: MappedCollection, setting: Setting) -> None:
        super().__init__(collection, setting)
        self._tags: dict[Step, list[Commit]] = {}

    def plan(self, steps: Steps) -> dict[Step, list[Task]]:
        base = [steps.again] if steps.again else []
        self._tags = {step: [step.commit] for step in (*steps.late, *base, *steps.ahead) if step.new}
        if not self._goes_on:  # The tags that the log has already are read again, all in one revision.
            known = [step.commit for step in (*steps.late, *base, *steps.ahead) if not step.new]
            host = steps.edit or steps.ahead[0]
            self._tags[host] = known + self._tags.get(host, [])
        tasks = self._whole_trees([commit for commits in self._tags.values() for commit in commits])
        planned = {
            step: [*chain.from_iterable(islice(tasks, len(tags)))] for step, tags in self._tags.items()
        }
        return {step: list[Task]() for step in steps.deleted} | planned

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        if step.aside == "deleted":
            return partial(self._claims.replace, self._source, step.commit.name, {}, full=True)
        by_tag = {tag: list(group) for tag, group in groupby(results, lambda pair: pair[0].file.revision)}
        read: dict[str, ParsedFiles] = {}
        for commit in self._tags.pop(step):
            files = self._files(commit, by_tag.get(commit.name, []))
            stand_ins = self._moves.still_open(commit.name, files, full=True)
            if before := self._before.get(commit):
                had = self._claims.files_of(self._source, before.name)
                stand_ins = self._moves.new(had, files, commit, before, full=True) | stand_ins
            if self._see(commit, files):
                read[commit.name] = files | stand_ins
        return partial(self._record, read)

    def _record(self, read: dict[str, ParsedFiles]) -> None:
        for tag, files in read.items():
            self._claims.replace(self._source, tag, files, full=True)
        if read and not self._goes_on and not self._has_recorded:
            # What an earlier mapping read under other tags, or under none, goes.
            names = self._setting.route.names
            self._claims.forget(self._source, lambda tag: tag not in names)
            resolve_vanished(self._setting.state, self.name, self._source, lambda field: False)
        self._has_recorded |= bool(read)

    def _conclude(self, paths: list[str]) -> None:
        # What an earlier mapping read under tags where this one finds nothing.
        if self._search.found and self._search.passed_over:
            self._claims.forget(self._source, self._search.passed_over.__contains__)
        super()._conclude(paths)

    def reading(self, *, finished: bool) -> Reading:
        reading = super().reading(finished=finished)
        return reading if finished else reading.lapsed()
