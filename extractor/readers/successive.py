"""Reading a source through an ordinary mapping."""

from collections.abc import Callable
from functools import partial

from ...shared.format.model import Place
from ..mapping.parsed import Parsed
from ..state.claims import FilesWithSay
from .base import Results, Setting, Step, Steps
from .collection import MappedCollection
from .hindsight import with_hindsight
from .lookalikes import without_lookalikes
from .mapped import Mapped, ParsedFiles
from .parsing import Task
from .vanished import VanishedFields


class MappingReader(Mapped):
    """Revisions are successive states of the same entities, so it reads the files that changed."""

    def __init__(self, collection: MappedCollection, setting: Setting) -> None:
        super().__init__(collection, setting)
        self._vanished = VanishedFields(self._mapper, self._source, setting.state)
        self._full: set[Step] = set()
        self._deleted: dict[Step, list[str]] = {}
        # Until the edit is read: the step after it, if there is one.
        self._next: Step | None = None

    def plan(self, steps: Steps) -> dict[Step, list[Task]]:
        rereads = not self._goes_on or (self._mapper.reads_everything and not steps.ahead)
        edit = steps.edit if rereads else None
        chosen = [edit, *steps.ahead] if edit else steps.ahead
        planned = self._whole(chosen) if self._mapper.reads_everything else self._changed(chosen)
        if edit and steps.ahead and not self._mapper.config.builtin:
            self._next = steps.ahead[0]
            planned[edit] += planned.get(self._next, [])
        return planned

    def _whole(self, steps: list[Step]) -> dict[Step, list[Task]]:
        self._full = set(steps)
        return dict(zip(steps, self._whole_trees([step.commit for step in steps]), strict=True))

    def _changed(self, steps: list[Step]) -> dict[Step, list[Task]]:
        after = self._setting.route.base if self._goes_on else None
        self._full = set() if after else {steps[0]}
        planned = {step: list[Task]() for step in self._full}
        for number, changed in self._differences([step.commit for step in steps], after).items():
            step = steps[number]
            planned[step] = self._tasks(step.commit, changed)
            self._deleted[step] = [path for path, content in changed.items() if not content]
        return planned

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        commit, full = step.commit, step in self._full or not self._search.found
        files = self._with_hindsight(results) if self._next else self._files(commit, results)
        files |= dict.fromkeys(self._deleted.pop(step, ()))
        had = self._claims.files_of(self._source)
        stand_ins = self._moves.still_open("", files, full=full)
        if self._search.found:
            stand_ins = self._moves.new(had, files, commit, self._before.get(commit), full=full) | stand_ins
            stand_ins |= self._screened(files, had, full=full)
        elif had:
            stand_ins = self._moves.mistyped(had, files) | stand_ins
        if not self._see(commit, files):
            return lambda: None
        return partial(self._record, files, stand_ins, full=full)

    def _with_hindsight(self, results: Results) -> ParsedFiles:
        """The edit's files. Its results are followed by those of the next revision."""
        step, self._next = self._next, None
        assert step
        files = {task.file.path: parsed for task, parsed in results if task.file.revision != step.commit.name}
        later = {task.file.path: parsed for task, parsed in results if task.file.revision == step.commit.name}
        records = {name: doc for parsed in later.values() for name, doc in parsed.records.items()}
        stays = (
            set[str]() if step in self._full else files.keys() - later.keys() - {*self._deleted.get(step, ())}
        )
        entities = self._setting.state.entities(self.name)
        return {
            path: parsed if path in stays else with_hindsight(parsed, entities, records)
            for path, parsed in files.items()
        }

    def _screened(self, files: ParsedFiles, had: FilesWithSay, *, full: bool) -> ParsedFiles:
        """The files, as they count if upstream has renamed a field of `ignore` or `where`."""
        pipeline, entities = self._mapper.pipeline, self._setting.state.entities(self.name)
        if not (self._mapper.config.ignore or pipeline.read_by_where):
            return {}
        read = {path: parsed for path, parsed in files.items() if parsed}
        screened: ParsedFiles = {
            path: without_lookalikes(parsed, pipeline.named, entities) for path, parsed in read.items()
        }
        for field in pipeline.read_by_where.keys() - set(self._unseen):
            lacking = [
                path
                for path, parsed in read.items()
                if parsed.sifted and (parsed.unmatched or {}).get(field) is not None
            ]
            everywhere = len(lacking) == len(read) and (full or all(path in files for path in had))
            cause = f"has no record with `{field}` any more, so `where` drops them all; mend one of the two"
            for path in lacking:
                if everywhere or self._claims.problems.at(Place(self._source, "", path)):
                    screened[path] = Parsed(absence=cause)
        return screened

    def _record(self, files: ParsedFiles, stand_ins: ParsedFiles, *, full: bool) -> None:
        self._has_recorded = True
        if full:  # An earlier mapping may have had entities per tag.
            self._claims.forget(self._source, lambda tag: tag != "")
        with self._vanished.watching(files.values(), full=full):
            self._claims.replace(self._source, "", files | stand_ins, full=full)
