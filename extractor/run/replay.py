"""Recording one source's planned revisions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from ...shared.format.model import Cursor, Reading, RevisionHead
from ...shared.progress import Progress
from ...shared.records.fields import Record
from ..config.expressions import File
from ..git.mirror import LINK, Commit
from ..mapping.mapper import Mapper
from ..mapping.names import Unmatched, narrowed
from ..mapping.parsed import Parsed
from ..readers.handler import HandlerRunner
from ..readers.pool import Task, parse_all
from ..readers.search import Search
from ..state.claims import Claims
from ..state.writer import Ledger
from .source import SourceJob
from .steps import HANDLER, Plan, Step

# Built-in records, and the problem of a collection that finds nothing, belong to no file.
NO_FILE = ""
_READ_AGAIN = Reading(fingerprint="", found=False)


class SourceRecording:
    def __init__(
        self,
        job: SourceJob,
        plan: Plan,
        ledger: Ledger,
        claims: dict[str, Claims],
        never_seen: dict[str, Unmatched],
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
        self._searches = {
            mapper.name: Search(
                mapper,
                found=old.get(mapper.name) == Reading(mapper.fingerprint, found=True),
                only_source=len(claims[mapper.name].sources) == 1,
            )
            for mapper in job.mappers
        }
        self._handler: HandlerRunner | None = None
        self._never_seen = never_seen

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
            if blob and not self._refusal(mapper, blob)
        ]

    def _refusal(self, mapper: Mapper, blob: str) -> Parsed | None:
        """What stands for a file that is not even read."""
        if blob == LINK:
            return Parsed(absence="is a symbolic link, which is not followed; point `files` at its target")
        if (size := self._plan.sizes[blob]) > mapper.max_bytes:
            return Parsed.unreadable(
                f"is over the limit of {mapper.config.max_file_mb:g} MB ({size / 1e6:,.1f} MB); raise "
                "`max_file_mb`"
            )
        return None

    def _files(self, mapper: Mapper, step: Step, parsed: Iterator[Parsed]) -> dict[str, Parsed | None]:
        if mapper.config.builtin:
            file = File(self._job.name, step.commit.name, NO_FILE)
            return {NO_FILE: mapper.from_records(file, [self._builtin(mapper, step.commit)])}
        return {
            path: (self._refusal(mapper, blob) or next(parsed)) if blob else None
            for path, blob in step.reads[mapper.name].files.items()
        }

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
                    RevisionHead(source, tag, commit, date, "deleted"), even_if_empty=True
                )

    def _record_step(self, step: Step, parsed: Iterator[Parsed], *, last: bool) -> None:
        job, ledger, commit = self._job, self._ledger, step.commit
        # Whatever can fail in git comes first, so that a failure leaves no revision half recorded.
        files = {
            mapper: self._files(mapper, step, parsed) for mapper in job.mappers if mapper.name in step.reads
        }
        was_found = {name for name, search in self._searches.items() if search.found}
        for mapper, read in files.items():
            self._searches[mapper.name].see(commit.name, read)
        needs_paths = last and any(search.needs_paths for search in self._searches.values())
        newest_paths = list(job.mirror.differences([commit.tree])[0]) if needs_paths else []
        ledger.recorder.begin(job.name, commit.name)
        if self._handler and HANDLER in step.reads:
            self._handler.run(commit, step.reads[HANDLER])
        for mapper, read in files.items():
            self._count(mapper.name, read)
            if self._searches[mapper.name].found:
                self._apply(
                    mapper, commit, read, full=step.reads[mapper.name].full or mapper.name not in was_found
                )
        if last:
            for mapper in job.mappers:
                self._tidy(mapper, newest_paths)
        stands_at = self._cursor and (self._cursor.revision, self._cursor.commit)
        moved = not step.late and stands_at != (commit.name, commit.id)
        ledger.result.revisions += step.new or moved or bool(step.reads)
        revision = RevisionHead(job.name, commit.name, commit.id, commit.date, "late" if step.late else None)
        ledger.close_revision(revision, even_if_empty=revision.is_tag and (step.new or moved))
        if not step.late:
            self._advance(commit, last=last)

    def _count(self, collection: str, files: dict[str, Parsed | None]) -> None:
        counts = self._ledger.result.collections[collection]
        counts["revisions"] += 1
        for parsed in filter(None, files.values()):
            counts["processed"] += len(parsed.records)
            if parsed.unmatched is not None:
                self._never_seen[collection] = narrowed(self._never_seen.get(collection), parsed.unmatched)

    def _apply(self, mapper: Mapper, commit: Commit, files: dict[str, Parsed | None], *, full: bool) -> None:
        if full and not mapper.config.per_tag:
            self._drop_scopes(mapper.name, lambda tag: tag != "")
        tag = commit.name if mapper.config.per_tag else ""
        self._claims[mapper.name].replace(self._job.name, tag, files, full=full)

    def _drop_scopes(self, collection: str, unwanted: Callable[[str], bool]) -> None:
        """Forget what an earlier mapping read, when it differed in having entities per tag."""
        claims = self._claims[collection]
        for tag in claims.tags_of(self._job.name):
            if unwanted(tag):
                claims.replace(self._job.name, tag, {}, full=True)

    def _tidy(self, mapper: Mapper, paths: list[str]) -> None:
        """After the last revision, open or close the problem of a mapping that finds nothing."""
        source, claims, search = self._job.name, self._claims[mapper.name], self._searches[mapper.name]
        if search.found:
            if mapper.config.per_tag:
                read = self._plan.selected_tags - search.passed_over
                self._drop_scopes(mapper.name, lambda tag: tag not in read)
            for other in claims.sources_with_problem(NO_FILE) if not mapper.config.builtin else ():
                if not claims.has_say(other):
                    claims.replace(other, "", {NO_FILE: None}, full=False)
        elif claims.has_say(source):
            failure = search.failure(paths)
            for tag in claims.tags_of(source):
                claims.replace(source, tag, {NO_FILE: failure}, full=True)
        elif self._is_last_hope(mapper.name):
            claims.replace(source, "", {NO_FILE: search.failure(paths)}, full=True)

    def _advance(self, commit: Commit, *, last: bool) -> None:
        """Until the last revision, the cursor leaves a run that stops early enough to do."""
        job = self._job
        # A collection that is out of the config misses these revisions, so its next read is full.
        readings = dict.fromkeys(self._cursor.readings if self._cursor else (), _READ_AGAIN)
        for mapper in job.mappers:
            reading = Reading(mapper.fingerprint, self._searches[mapper.name].found)
            readings[mapper.name] = _READ_AGAIN if mapper.config.per_tag and not last else reading
        if self._handler:
            readings[HANDLER] = (
                _READ_AGAIN if self._handler.failed else Reading(job.fingerprints[HANDLER], True)
            )
        refs = job.refs_digest if last else ""
        self._cursor = Cursor(commit.name, commit.id, commit.date, job.config.follow, refs, readings)
        self._ledger.cursors[job.name] = self._cursor
