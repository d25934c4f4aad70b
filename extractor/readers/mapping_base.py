"""The base class of the two readers of a mapping, and the search for a new mapping's first records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from ...shared.format.model import ReaderState
from ...shared.records.fields import Record
from ...shared.text import did_you_mean, format_list
from ..config.expressions import File
from ..formats import detect_format
from ..mapping.mapper import Mapper
from ..mapping.parsed import ParsedFile
from ..state.claims import CollectionClaims
from ..trees import Commit, TreeDiff, apply_diff
from .base import ReadContext, TaskResults
from .collection import MappedCollection
from .moved_files import MovedFileDetector
from .parsing import ParsedFiles, ParseTask


class FirstRecordSearch:
    """Tracks whether a mapping has found records in a source since it was last edited, and if not, why.

    A mistyped mapping must not empty a collection, so a reader replaces nothing until the search succeeds.
    """

    def __init__(self, mapper: Mapper, *, found: bool) -> None:
        """`found` says that the search succeeded in an earlier run."""
        self._mapper = mapper
        self.found = found
        # The names of the revisions that were read before the search succeeded.
        self.skipped_revisions: set[str] = set()
        # Why the first matching file gave no records. None if no file has matched.
        self._reason: str | None = None

    def observe(self, revision: str, files: ParsedFiles) -> None:
        """Search a revision's files. Any file ends the search, even a broken one, unless it lacks records.

        A file lacks records if it has no place for them, or if `where` or `transform` dropped them all. The
        latter counts only with a single source, since one of several may well have no wanted record.
        """
        if self.found:
            return
        is_only_source = len(self._mapper.sources) == 1
        for path, parsed in files.items():
            if parsed is None:
                continue
            reason = parsed.no_records_cause or (is_only_source and parsed.all_dropped_cause)
            if not reason:
                self.found = True
                return
            self._reason = self._reason or f"{path} {reason}"
        self.skipped_revisions.add(revision)

    @property
    def matched_no_file(self) -> bool:
        return not self.found and self._reason is None

    def describe_failure(self, paths: list[str]) -> ParsedFile:
        """Return an unreadable file whose `nothing-found` problem says why the search failed.

        If no file matched, the message suggests some of `paths`, the files of the newest revision.
        """
        name, globs = self._mapper.name, self._mapper.files.included
        if self._reason:
            return ParsedFile.unreadable("nothing-found", f"`{name}` has found no records: {self._reason}")
        file_name = globs[0].lower().rpartition("/")[2]
        same_name = [path for path in paths if path.lower().endswith("/" + file_name)]
        data_files = [path for path in paths if detect_format(path)] or paths
        hint = (
            did_you_mean(globs[0], same_name or paths)
            or f" There is: {format_list(same_name or data_files) or 'no file'}"
        )
        return ParsedFile.unreadable(
            "nothing-found", f"`{name}` has found no file that matches `{'`, `'.join(globs)}`.{hint}"
        )


class BaseMappingReader:
    """The part of a `Reader` that `MappingReader` and `PerTagReader` share. They add `plan` and `read`."""

    def __init__(self, collection: MappedCollection, context: ReadContext) -> None:
        self.name = collection.mapper.name
        self._collection = collection
        self._mapper: Mapper = collection.mapper
        self._context = context
        self._source = context.source
        # Whether an earlier run found records with this same mapping, so that this run can build on them.
        self._resumes = False
        # The fields that the mapping names, and that no record of this source has had.
        self._unseen_fields: list[str] = self._mapper.pipeline.checked_names
        last_state = context.last_reader_state(self.name)
        if last_state and last_state.found_records_with(self._mapper.fingerprint):
            self._resumes = True
            self._unseen_fields = last_state.unseen_fields
        self._search = FirstRecordSearch(self._mapper, found=self._resumes)
        self._has_recorded = False
        ahead = context.route.ahead
        self._previous_commit = dict(zip(ahead, [context.route.current, *ahead], strict=False))

    @property
    def _claims(self) -> CollectionClaims:
        return self._context.claims(self.name)

    @cached_property
    def _moved_files(self) -> MovedFileDetector:
        return MovedFileDetector(self._mapper.files, self._source, self._claims, self._context.walker)

    def _changed_files(self, commits: Sequence[Commit], after: Commit | None = None) -> dict[int, TreeDiff]:
        """Return the mapping's files that each commit changed, by the commit's index.

        The first commit is compared with `after`, or else listed whole.
        """
        if self._mapper.config.builtin or not commits:
            return {}
        return self._context.walker.diff(commits, after).matching(self._mapper.files)

    def _tasks_for_all_files(self, commits: Sequence[Commit]) -> Iterator[list[ParseTask]]:
        """Yield, for each commit, the tasks for all of the mapping's files, whether changed or not."""
        tree: dict[str, str] = {}
        changed_files = self._changed_files(commits)
        for index, commit in enumerate(commits):
            apply_diff(tree, changed_files.get(index, {}))
            yield self._tasks_for(commit, tree)

    def _tasks_for(self, commit: Commit, files: Mapping[str, str | None]) -> list[ParseTask]:
        """Return a task for each file that isn't deleted. `files` has the content id of each path."""
        mapper, source, revision = self._mapper, self._source, commit.name
        return [
            ParseTask(mapper, File(source, revision, path), content_id)
            for path, content_id in files.items()
            if content_id
        ]

    def _parsed_files(self, commit: Commit, results: TaskResults) -> ParsedFiles:
        """Return the results by path. A `builtin` collection gets one made-up file, with an empty path."""
        if self._mapper.config.builtin:
            file = File(self._source, commit.name, path="")
            return {file.path: self._mapper.map_records(file, [self._builtin_record(commit)])}
        return {task.file.path: parsed for task, parsed in results}

    def _builtin_record(self, commit: Commit) -> Record:
        """Return the record that describes the tag or the source itself, for a `builtin` collection."""
        if self._mapper.config.builtin == "tags":
            fields = {"source": self._source, "name": commit.name, "message": commit.message}
        else:
            fields = {"name": self._source, "url": self._context.url, "revision": commit.name}
        return fields | {"commit": commit.id, "date": commit.date}

    def _observe(self, commit: Commit, files: ParsedFiles) -> None:
        """Count a revision's records, and show its files to the collection and the search for records."""
        counts = self._context.result.collections[self.name]
        counts["revisions"] += 1
        for parsed in filter(None, files.values()):
            counts["processed"] += len(parsed.records)
            self._collection.observe(parsed, first_read=not self._resumes)
            if self._unseen_fields and parsed.unmatched_fields is not None:
                self._unseen_fields = [
                    field for field in self._unseen_fields if field in parsed.unmatched_fields
                ]
        self._search.observe(commit.name, files)

    def finish(self) -> Callable[[], None]:
        paths: list[str] = []
        if self._search.matched_no_file:
            paths = self._context.walker.all_paths(self._context.route.newest)
        return partial(self._record_search_outcome, paths)

    def _record_search_outcome(self, paths: list[str]) -> None:
        """Open or close the `nothing-found` problem. `paths` are the files that its message may suggest.

        A source that never gave the collection anything gets the problem only if no other source has records.
        """
        if self._search.found:
            if not self._mapper.config.builtin and not self._resumes:
                self._claims.resolve_nothing_found()
        elif self._claims.has_claims(self._source) or self._collection.has_no_other_source():
            self._claims.report_nothing_found(self._source, self._search.describe_failure(paths))

    def reader_state(self, *, finished: bool) -> ReaderState:
        found = self._resumes or self._has_recorded
        return ReaderState(
            self._mapper.fingerprint,
            found,
            self._unseen_fields if found else [],
            keeps_missing=self._mapper.config.on_missing == "keep",
        )
