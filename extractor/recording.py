"""Recording one source's planned revisions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from ..shared.fields import Record
from ..shared.model import Cursor, Reading, Revision
from ..shared.progress import Progress
from ..shared.text import a_few, did_you_mean
from .claims import Claims
from .expressions import File
from .formats import format_of
from .handler import HandlerRunner
from .ledger import Ledger
from .mapping import Mapper
from .mirror import LINK, Commit
from .parsed import Parsed
from .plan import HANDLER, Plan, Read, Step
from .pool import Task, parse_all
from .source import SourceJob

# Built-in records, and the problem of a collection that finds nothing, belong to no file.
NO_FILE = ""


class SourceRecording:
    def __init__(
        self,
        job: SourceJob,
        plan: Plan,
        ledger: Ledger,
        claims: dict[str, Claims],
        is_last_hope: Callable[[str], bool],
    ) -> None:
        """`is_last_hope(collection)` is true if no other source has found, or may yet find, its records."""
        self._job = job
        self._plan = plan
        self._ledger = ledger
        self._claims = claims
        self._is_last_hope = is_last_hope
        self._cursor = ledger.cursors.get(job.name)
        old = self._cursor.readings if self._cursor else {}
        # Whether each collection has found records in this source since its mapping last changed.
        self._found = {
            name: name in old and old[name] == Reading(fingerprint, found=True)
            for name, fingerprint in job.fingerprints.items()
        }
        # A mistyped `files` must not empty a collection, so reading starts when a file first matches.
        self._waiting = {
            mapper.name
            for mapper in job.mappers
            if not self._found[mapper.name]
            and not mapper.config.builtin
            and not (mapper.config.per_tag and any(read.files for read in self._reads(mapper)))
        }
        self._absences: dict[str, str] = {}
        self._handler: HandlerRunner | None = None

    def _reads(self, mapper: Mapper) -> Iterator[Read]:
        return (step.reads[mapper.name] for step in self._plan.steps if mapper.name in step.reads)

    def record(self, workers: int | None, progress: Progress) -> None:
        job, steps = self._job, self._plan.steps
        with ExitStack() as stack:
            parsed = stack.enter_context(closing(parse_all(job.mirror.git, self._tasks(), workers)))
            if job.handler:
                objects = stack.enter_context(job.mirror.git.objects())
                self._handler = HandlerRunner(
                    job.handler.target, job.name, self._ledger, self._plan.handler_tree, objects
                )
            self._record_deleted_tags()
            for number, step in enumerate(steps, 1):
                self._record_step(step, parsed, last=number == len(steps))
                progress(job.name, number, len(steps))

    def _tasks(self) -> list[Task]:
        sizes = self._plan.sizes
        return [
            Task(mapper, File(self._job.name, step.commit.name, path), blob, sizes[blob])
            for step in self._plan.steps
            for mapper in self._job.mappers
            if mapper.name in step.reads
            for path, blob in step.reads[mapper.name].files.items()
            if blob and blob != LINK and sizes[blob] <= mapper.max_bytes
        ]

    def _files(self, mapper: Mapper, step: Step, parsed: Iterator[Parsed]) -> dict[str, Parsed | None]:
        if mapper.config.builtin:
            file = File(self._job.name, step.commit.name, NO_FILE)
            return {NO_FILE: mapper.from_records(file, [self._builtin(mapper, step.commit)])}
        files: dict[str, Parsed | None] = {}
        for path, blob in step.reads[mapper.name].files.items():
            if blob is None:
                files[path] = None
            elif blob == LINK:
                files[path] = Parsed(
                    absence="is a symbolic link, which is not followed; point `files` at its target"
                )
            elif (size := self._plan.sizes[blob]) > mapper.max_bytes:
                limit = f"{mapper.config.max_file_mb:g} MB"
                files[path] = Parsed.unreadable(
                    f"is {size / 1e6:,.1f} MB, over the limit of {limit}; raise `max_file_mb`"
                )
            else:
                files[path] = next(parsed)
        return files

    def _builtin(self, mapper: Mapper, commit: Commit) -> Record:
        if mapper.config.builtin == "tags":
            fields = {"source": self._job.name, "name": commit.name, "message": commit.message}
        else:
            fields = {"name": self._job.name, "url": self._job.mirror.remote.shown, "revision": commit.name}
        return fields | {"commit": commit.id, "date": commit.date}

    def _record_deleted_tags(self) -> None:
        """Only collections with entities per tag care that an older tag is gone."""
        source, recorder = self._job.name, self._ledger.recorder
        per_tag = [mapper.name for mapper in self._job.mappers if mapper.config.per_tag]
        for tag, (commit, date) in list(recorder.tags[source].items()) if per_tag else []:
            if tag not in self._plan.selected_tags:
                recorder.begin(source, tag)
                for collection in per_tag:
                    self._claims[collection].replace(source, tag, {}, full=True)
                self._ledger.close_revision(
                    Revision(source, tag, commit, date, "deleted"), even_if_empty=True
                )

    def _record_step(self, step: Step, parsed: Iterator[Parsed], *, last: bool) -> None:
        job, ledger, commit = self._job, self._ledger, step.commit
        # Whatever can fail in git comes first, so that a failure leaves no revision half recorded.
        files = {
            mapper: self._files(mapper, step, parsed) for mapper in job.mappers if mapper.name in step.reads
        }
        newest_paths = self._newest_paths(commit) if last else []
        ledger.recorder.begin(job.name, commit.name)
        if self._handler and HANDLER in step.reads:
            self._handler.run(commit, step.reads[HANDLER])
            self._found[HANDLER] = not self._handler.failed
        for mapper, found in files.items():
            self._apply(mapper, step, found)
        if last:
            for mapper in job.mappers:
                self._tidy(mapper, newest_paths)
        stands_at = self._cursor and (self._cursor.revision, self._cursor.commit)
        moved = not step.late and stands_at != (commit.name, commit.id)
        ledger.result.revisions += step.new or moved or bool(step.reads)
        revision = Revision(job.name, commit.name, commit.id, commit.date, "late" if step.late else None)
        ledger.close_revision(revision, even_if_empty=revision.is_tag and (step.new or moved))
        if not step.late:
            self._advance(commit, last=last)

    def _apply(self, mapper: Mapper, step: Step, files: dict[str, Parsed | None]) -> None:
        name, full = mapper.name, step.reads[mapper.name].full
        counts = self._ledger.result.collections[name]
        counts["revisions"] += 1
        for path, parsed in files.items():
            if parsed and parsed.absence:
                self._absences.setdefault(name, f"{path} {parsed.absence}")
            elif parsed:
                self._found[name] = True
                counts["processed"] += len(parsed.records)
        if name in self._waiting:
            if not any(files.values()):
                return
            self._waiting.remove(name)
            full = True
        claims, source = self._claims[name], self._job.name
        if not mapper.config.per_tag and full:
            self._drop_scopes(name, lambda tag: tag != "")
        claims.replace(source, step.commit.name if mapper.config.per_tag else "", files, full=full)

    def _drop_scopes(self, collection: str, unwanted: Callable[[str], bool]) -> None:
        """Forget what an earlier mapping read, when it differed in having entities per tag."""
        claims = self._claims[collection]
        for tag in claims.tags_of(self._job.name):
            if unwanted(tag):
                claims.replace(self._job.name, tag, {}, full=True)

    def _newest_paths(self, commit: Commit) -> list[str]:
        """Only wanted for naming near misses."""
        unmatched = any(
            not any(read.files for read in self._reads(m))
            for m in self._job.mappers
            if m.name in self._waiting
        )
        return list(self._job.mirror.differences([commit.tree])[0]) if unmatched else []

    def _tidy(self, mapper: Mapper, paths: list[str]) -> None:
        name, source, claims = mapper.name, self._job.name, self._claims[mapper.name]
        if self._found[name] and mapper.config.per_tag:
            self._drop_scopes(name, lambda tag: tag not in self._plan.selected_tags)
        if mapper.config.builtin:
            return
        if self._found[name]:
            for other in claims.sources_with_problem(NO_FILE):
                if other == source or not claims.has_say(other):
                    claims.replace(other, "", {NO_FILE: None}, full=False)
        elif name in self._waiting and claims.has_say(source):
            nothing_found = self._nothing_found(mapper, paths)
            for tag in claims.tags_of(source):
                claims.replace(source, tag, {NO_FILE: nothing_found}, full=True)
        elif not claims.has_say(source) and self._is_last_hope(name):
            claims.replace(source, "", {NO_FILE: self._nothing_found(mapper, paths)}, full=False)

    def _nothing_found(self, mapper: Mapper, paths: list[str]) -> Parsed:
        if mapper.name in self._absences:
            return Parsed.unreadable(f"`{mapper.name}` has found no records: {self._absences[mapper.name]}")
        globs = mapper.files.included
        named = [path for path in paths if path.lower().endswith("/" + globs[0].lower().rpartition("/")[2])]
        data_files = [path for path in paths if format_of(path)] or paths
        hint = (
            did_you_mean(globs[0], named[:2000] or paths[:2000])
            or f" There is: {a_few(named or data_files) or 'no file'}"
        )
        return Parsed.unreadable(
            f"`{mapper.name}` has found no file that matches `{'`, `'.join(globs)}`.{hint}"
        )

    def _advance(self, commit: Commit, *, last: bool) -> None:
        """Until the last revision, the cursor leaves a run that stops early enough to do."""
        job = self._job
        # A collection that is out of the config misses these revisions, so its next read is full.
        readings = {name: Reading("", False) for name in (self._cursor.readings if self._cursor else ())}
        unfinished = {mapper.name for mapper in job.mappers if mapper.config.per_tag and not last}
        for name, fingerprint in job.fingerprints.items():
            retry = name in unfinished or (name == HANDLER and not self._found[name])
            readings[name] = Reading("" if retry else fingerprint, self._found[name])
        refs = job.refs_digest if last else ""
        self._cursor = Cursor(commit.name, commit.id, commit.date, job.config.follow, refs, readings)
        self._ledger.cursors[job.name] = self._cursor
