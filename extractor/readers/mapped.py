"""Reading a source through a mapping: into one set of entities, or into one for each tag."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, groupby, islice

from ...shared.format.model import Reading
from ...shared.records.fields import Record
from ..config.expressions import File
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed
from ..state.claims import Claims
from ..trees import Commit, Files, apply_difference
from .base import Results, Setting, Step, Steps
from .collection import MappedCollection
from .moves import Moves
from .pool import Task
from .search import Search
from .vanished import VanishedFields, resolve_vanished

# Path -> what it holds now; None where the file is gone.
ParsedFiles = dict[str, Parsed | None]


def mapping_reader(collection: MappedCollection, setting: Setting) -> "MappingReader | PerTagReader":
    return (PerTagReader if collection.mapper.config.per_tag else MappingReader)(collection, setting)


class _Mapped:
    def __init__(self, collection: MappedCollection, setting: Setting) -> None:
        self.name = collection.mapper.name
        self._collection = collection
        self._mapper: Mapper = collection.mapper
        self._setting = setting
        self._source = setting.source
        last = setting.last_reading(self.name)
        # Whether it can build on what it read before.
        self._goes_on = bool(last and last.found_with(self._mapper.fingerprint))
        self._unseen: list[str] = (
            last.unseen
            if last and self._goes_on
            else [*self._mapper.pipeline.named, *self._mapper.pipeline.doubtful]
        )
        self._search = Search(self._mapper, found=self._goes_on, only_source=len(self._mapper.sources) == 1)
        self._has_recorded = False
        ahead = setting.route.ahead
        self._before = dict(zip(ahead, [setting.route.base, *ahead], strict=False))

    @property
    def _claims(self) -> Claims:
        return self._setting.claims(self.name)

    @cached_property
    def _moves(self) -> Moves:
        return Moves(self._mapper.files, self._source, self._claims, self._setting.walker)

    def _differences(self, commits: Sequence[Commit], after: Commit | None = None) -> dict[int, Files]:
        """Of the mapping's own files, by the commit's number."""
        if self._mapper.config.builtin or not commits:
            return {}
        return self._setting.walker.walk(commits, after).matching(self._mapper.files)

    def _whole_trees(self, commits: Sequence[Commit]) -> Iterator[list[Task]]:
        tree: dict[str, str] = {}
        differences = self._differences(commits)
        for number, commit in enumerate(commits):
            apply_difference(tree, differences.get(number, {}))
            yield self._tasks(commit, tree)

    def _tasks(self, commit: Commit, files: Mapping[str, str | None]) -> list[Task]:
        mapper, source, name = self._mapper, self._source, commit.name
        return [Task(mapper, File(source, name, path), content) for path, content in files.items() if content]

    def _files(self, commit: Commit, results: Results) -> ParsedFiles:
        if self._mapper.config.builtin:
            file = File(self._source, commit.name, path="")
            return {file.path: self._mapper.from_records(file, [self._builtin(commit)])}
        return {task.file.path: parsed for task, parsed in results}

    def _builtin(self, commit: Commit) -> Record:
        if self._mapper.config.builtin == "tags":
            fields = {"source": self._source, "name": commit.name, "message": commit.message}
        else:
            fields = {"name": self._source, "url": self._setting.url, "revision": commit.name}
        return fields | {"commit": commit.id, "date": commit.date}

    def _see(self, commit: Commit, files: ParsedFiles) -> bool:
        """Returns whether the mapping has found records by now. Until then it replaces nothing."""
        counts = self._setting.result.collections[self.name]
        counts["revisions"] += 1
        for parsed in filter(None, files.values()):
            counts["processed"] += len(parsed.records)
            self._collection.see(parsed, first_read=not self._goes_on)
            if self._unseen and parsed.unmatched is not None:
                self._unseen = [field for field in self._unseen if field in parsed.unmatched]
        self._search.see(commit.name, files)
        return self._search.found

    def conclude(self) -> Callable[[], None]:
        needs_paths = self._search.needs_paths
        return partial(
            self._conclude, self._setting.walker.all_paths(self._setting.route.newest) if needs_paths else []
        )

    def _conclude(self, paths: list[str]) -> None:
        """Open or close the problem of a mapping that finds nothing."""
        if self._search.found:
            if not self._mapper.config.builtin and not self._goes_on:
                self._claims.resolve_nothing_found()
        elif self._claims.has_say(self._source) or self._collection.is_last_hope():
            self._claims.report_nothing_found(self._source, self._search.failure(paths))

    def reading(self, *, finished: bool) -> Reading:
        found = self._goes_on or self._has_recorded
        return Reading(self._mapper.fingerprint, found, self._unseen if found else [])


class MappingReader(_Mapped):
    """Revisions are successive states of the same entities, so it reads the files that changed."""

    def __init__(self, collection: MappedCollection, setting: Setting) -> None:
        super().__init__(collection, setting)
        self._vanished = VanishedFields(self._mapper, self._source, setting.state)
        self._full: set[Step] = set()
        self._deleted: dict[Step, list[str]] = {}

    def plan(self, steps: Steps) -> dict[Step, list[Task]]:
        reads_everything = self._mapper.reads_everything
        rereads = not self._goes_on or (reads_everything and not steps.ahead)
        chosen = [steps.edit, *steps.ahead] if steps.edit and rereads else steps.ahead
        commits = [step.commit for step in chosen]
        if reads_everything:
            self._full = set(chosen)
            return dict(zip(chosen, self._whole_trees(commits), strict=True))
        after = self._setting.route.base if self._goes_on else None
        self._full = set() if after else {chosen[0]}
        planned = {step: list[Task]() for step in self._full}
        for number, changed in self._differences(commits, after).items():
            step = chosen[number]
            planned[step] = self._tasks(step.commit, changed)
            self._deleted[step] = [path for path, content in changed.items() if not content]
        return planned

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        commit, full = step.commit, step in self._full or not self._search.found
        files = self._files(commit, results) | dict.fromkeys(self._deleted.pop(step, ()))
        stand_ins = self._moves.still_open("", files, full=full)
        if self._search.found:
            had = self._claims.files_of(self._source)
            stand_ins = self._moves.new(had, files, commit, self._before.get(commit), full=full) | stand_ins
        if not self._see(commit, files):
            return lambda: None
        return partial(self._record, files, stand_ins, full=full)

    def _record(self, files: ParsedFiles, stand_ins: ParsedFiles, *, full: bool) -> None:
        self._has_recorded = True
        if full:  # An earlier mapping may have had entities per tag.
            self._claims.forget(self._source, lambda tag: tag != "")
        with self._vanished.watching(files.values(), full=full):
            self._claims.replace(self._source, "", files | stand_ins, full=full)


class PerTagReader(_Mapped):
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
        if self._search.found:  # What an earlier mapping read under tags where this one finds nothing.
            self._claims.forget(self._source, self._search.passed_over.__contains__)
        super()._conclude(paths)

    def reading(self, *, finished: bool) -> Reading:
        reading = super().reading(finished=finished)
        return reading if finished else reading.lapsed()
