"""What the two readers of a mapping have in common."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from ...shared.format.model import Reading
from ...shared.records.fields import Record
from ..config.expressions import File
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed
from ..state.claims import Claims
from ..trees import Commit, Files, apply_difference
from .base import Results, Setting
from .collection import MappedCollection
from .moves import Moves
from .parsing import Task
from .search import Search

# Path -> what it holds now; None where the file is gone.
ParsedFiles = dict[str, Parsed | None]


class Mapped:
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
            last.unseen if last and self._goes_on else self._mapper.pipeline.checked_names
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
        return Reading(
            self._mapper.fingerprint,
            found,
            self._unseen if found else [],
            keeps=self._mapper.config.on_missing == "keep",
        )
