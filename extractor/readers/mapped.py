"""Reading a source through a mapping: into one set of entities, or into one for each tag."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from ...shared.format.model import Reading
from ...shared.records.fields import Record
from ..config.expressions import File
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed
from ..trees import Commit, Files, apply_difference
from .base import Results, Setting, Step
from .collection import MappedCollection
from .pool import Task
from .search import Search

# Path -> what it holds now; None where the file is gone.
ParsedFiles = dict[str, Parsed | None]


def mapping_reader(collection: MappedCollection, setting: Setting) -> "MappingReader | PerTagReader":
    return (PerTagReader if collection.mapper.config.per_tag else MappingReader)(collection, setting)


class _Mapped(ABC):
    def __init__(self, collection: MappedCollection, setting: Setting) -> None:
        self.name = collection.mapper.name
        self._collection = collection
        self._mapper: Mapper = collection.mapper
        self._setting = setting
        self._source = setting.source
        # Whether it can build on what it read before.
        self._goes_on = setting.last_reading(self.name) == Reading(self._mapper.fingerprint, found=True)
        self._search = Search(self._mapper, found=self._goes_on, only_source=len(collection.sources) == 1)

    @abstractmethod
    def _record(self, step: Step, files: ParsedFiles, *, first_find: bool) -> None: ...

    def _differences(self, commits: Sequence[Commit], after: Commit | None = None) -> Iterator[Files]:
        """Of the mapping's own files."""
        if self._mapper.config.builtin:
            return (Files() for _ in commits)
        matches = self._mapper.files.matches
        return (
            {path: content for path, content in difference.items() if matches(path)}
            for difference in self._setting.walker.differences(commits, after)
        )

    def _whole_trees(self, steps: list[Step]) -> dict[Step, list[Task]]:
        tree: dict[str, str] = {}
        planned: dict[Step, list[Task]] = {}
        for step, difference in zip(steps, self._differences([step.commit for step in steps]), strict=True):
            apply_difference(tree, difference)
            planned[step] = self._tasks(step, tree)
        return planned

    def _tasks(self, step: Step, files: Mapping[str, str | None]) -> list[Task]:
        mapper, source, name = self._mapper, self._source, step.commit.name
        return [Task(mapper, File(source, name, path), content) for path, content in files.items() if content]

    def _files(self, step: Step, results: Results) -> ParsedFiles:
        if self._mapper.config.builtin:
            file = File(self._source, step.commit.name, path="")
            return {file.path: self._mapper.from_records(file, [self._builtin(step.commit)])}
        return {task.file.path: parsed for task, parsed in results}

    def _builtin(self, commit: Commit) -> Record:
        if self._mapper.config.builtin == "tags":
            fields = {"source": self._source, "name": commit.name, "message": commit.message}
        else:
            fields = {"name": self._source, "url": self._setting.url, "revision": commit.name}
        return fields | {"commit": commit.id, "date": commit.date}

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        return partial(self._take_in, step, self._files(step, results))

    def _take_in(self, step: Step, files: ParsedFiles) -> None:
        counts = self._setting.result.collections[self.name]
        counts["revisions"] += 1
        for parsed in filter(None, files.values()):
            counts["processed"] += len(parsed.records)
            self._collection.see_names(parsed)
        was_found = self._search.found
        self._search.see(step.commit.name, files)
        if self._search.found:
            self._record(step, files, first_find=not was_found)

    def conclude(self) -> Callable[[], None]:
        newest = self._setting.route.ahead[-1]
        return partial(
            self._conclude, self._setting.walker.all_paths(newest) if self._search.needs_paths else []
        )

    def _conclude(self, paths: list[str]) -> None:
        """Open or close the problem of a mapping that finds nothing."""
        claims = self._collection.claims
        if self._search.found:
            if not self._mapper.config.builtin:
                claims.resolve_nothing_found()
        elif claims.has_say(self._source) or self._collection.is_last_hope():
            claims.report_nothing_found(self._source, self._search.failure(paths))

    def reading(self, *, finished: bool) -> Reading:
        return Reading(self._mapper.fingerprint, self._search.found)


class MappingReader(_Mapped):
    """Revisions are successive states of the same entities, so it reads the files that changed."""

    def plan(self, steps: list[Step]) -> dict[Step, list[Task]]:
        ahead, base = [step for step in steps if not step.aside], self._setting.route.base
        self._deleted: dict[Step, list[str]] = {}
        if self._mapper.reads_everything:
            self._full = set(ahead)
            return self._whole_trees(ahead)
        after = base if self._goes_on else None
        self._full = set[Step]() if after else set(ahead[:1])
        planned: dict[Step, list[Task]] = {}
        for step, changed in zip(
            ahead, self._differences([step.commit for step in ahead], after), strict=True
        ):
            if changed or step in self._full:
                planned[step] = self._tasks(step, changed)
                self._deleted[step] = [path for path, content in changed.items() if not content]
        return planned

    def _record(self, step: Step, files: ParsedFiles, *, first_find: bool) -> None:
        claims, full = self._collection.claims, first_find or step in self._full
        if full:  # An earlier mapping may have had entities per tag.
            claims.forget(self._source, lambda tag: tag != "")
        claims.replace(self._source, "", files | dict.fromkeys(self._deleted.pop(step, ())), full=full)


class PerTagReader(_Mapped):
    """Each tag has entities of its own, so it reads every tag whole, late and deleted ones too."""

    def plan(self, steps: list[Step]) -> dict[Step, list[Task]]:
        deleted = [step for step in steps if step.aside == "deleted"]
        wanted = [step for step in steps if step.aside != "deleted" and (step.new or not self._goes_on)]
        return {step: list[Task]() for step in deleted} | self._whole_trees(wanted)

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        if step.aside == "deleted":
            return partial(self._record, step, {}, first_find=False)
        return super().read(step, results)

    def _record(self, step: Step, files: ParsedFiles, *, first_find: bool) -> None:
        self._collection.claims.replace(self._source, step.commit.name, files, full=True)

    def _conclude(self, paths: list[str]) -> None:
        if self._search.found:  # What an earlier mapping read under other tags, or under none, goes.
            read = self._setting.route.names - self._search.passed_over
            self._collection.claims.forget(self._source, lambda tag: tag not in read)
        super()._conclude(paths)

    def reading(self, *, finished: bool) -> Reading:
        reading = super().reading(finished=finished)
        return reading if finished else reading.lapsed()
