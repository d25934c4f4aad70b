"""The `rebuild` command, which reads the whole history of every source again under today's config."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import closing
from functools import cache

from msgspec import structs

from ...shared.errors import OperationError
from ...shared.format.model import HANDLER_READER
from ...shared.log.address import Address
from ...shared.log.storage import StrPath
from ...shared.progress import Progress, no_progress
from ...shared.state.restore import read_head_ledger
from ...shared.text import format_list, pluralize
from ..config.load import as_config
from ..config.schema import DEFAULT_CONFIG, Config
from ..hooks.failures import exits_as_errors
from ..readers.collection import RunCollections
from ..run.recording import RunRecorder
from ..run.sources import ExtractOptions, RunSources, SourceJob
from .carry_over import HistoryCarrier, restore_retained_entities
from .log_rewrite import LogRewrite, RewriteOptions, open_old_log
from .result import Confirm, RewriteResult


def rebuild(
    config: Config | StrPath = DEFAULT_CONFIG,
    *,
    changelogs: Address | None = None,
    prune: bool = False,
    workers: int | None = None,
    dry_run: bool = False,
    cache: StrPath | None = None,
    signing_key: StrPath | None = None,
    trust: StrPath | None = None,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> RewriteResult:
    """Replace the log by reading every source from its start, and carry over what git can't give again.

    With `prune`, the sources and collections that have left the config are dropped, with their history.
    """
    config = as_config(config)
    options = RewriteOptions.from_arguments(cache, dry_run, signing_key, trust, confirm, progress)
    address = config.log_address if changelogs is None else changelogs
    with exits_as_errors(), open_old_log(address, options) as old:
        old.log.resolve_name(config.name)  # This raises if the config names another log.
        sources = RunSources(
            config, ExtractOptions(options.cache, [], dry_run, False, prune, workers, progress)
        )
        with closing(LogRewrite(old, "rebuild")) as rewrite:
            _Rebuilder(rewrite, sources).run()
            return rewrite.publish()


class _Rebuilder:
    """Fills a rebuild's base: first with the history that is carried over, then with what is read again.

    It carries over the collections of `record()` programs, the sources with `follow: head`, the sources that
    can't be read, and, unless it prunes, whatever has left the config.
    """

    def __init__(self, rewrite: LogRewrite, sources: RunSources) -> None:
        self._rewrite = rewrite
        self._sources = sources
        self._old = rewrite.old
        self._old_cursors = self._old.head.trailer.sources
        # The names of the readers that have left the config, by source.
        self._leftovers = sources.find_leftovers(self._old_cursors)
        self._prunes = sources.options.prune
        # The sources that are read again from their start.
        self._reread_sources: set[str] = set()

    def run(self) -> None:
        """Write all the revisions of the base, and add notes and findings to the result."""
        rewrite, sources = self._rewrite, self._sources
        jobs = list(sources.run_concurrently(sources.selected_jobs, SourceJob.read_remote_refs, "checking"))
        # Only the log knows which commits were once the head, so these sources resume from their cursors.
        resumed = [job for job in jobs if job.config.follow == "head" and job.name in self._old_cursors]
        recorder = RunRecorder(sources, rewrite.state, rewrite.writer)
        replays = recorder.plan([job for job in jobs if job not in resumed])
        self._reread_sources = {job.name for job in replays}
        self._carry_history()
        self._carry_cursors()
        replays |= recorder.plan([job for job in resumed if not job.is_up_to_date(self._old.log)])
        unreadable = set(sources.failures)
        recorder.record({job: replays[job] for job in jobs if job in replays})
        for name, failure in sources.failures.items():
            if name not in unreadable:
                raise OperationError(f"Source {name} failed half-way, so nothing was changed. {failure}")
        restore_retained_entities(rewrite, {mapper.name: mapper for mapper in sources.mappers})
        if not self._prunes:
            self._keep_leftover_reader_states()
        self._report([job.name for job in resumed])

    def _is_carried(self, source: str, collection: str) -> bool:
        """Return whether what the source gave the collection is copied from the old log.

        `collection` is empty for the problem of a handler that raised.
        """
        settings = self._old.log.last_settings(collection) if collection else None
        if settings and settings.writer == "program":
            return True
        if source not in self._sources.config.sources or self._is_leftover(source, collection):
            return not self._prunes
        return source not in self._reread_sources

    def _is_leftover(self, source: str, collection: str) -> bool:
        """Return whether the mapping or handler by which the source fed the collection has left the config.

        A handler's collection is no leftover if a mapping of the same source has taken it over.
        """
        leftovers = self._leftovers.get(source, [])
        if collection in leftovers:
            return True
        return (
            HANDLER_READER in leftovers
            and collection not in self._old_cursors[source].reader_states
            and collection in (*self._old.head.collections, "")
            and all(mapper.name != collection for mapper in self._sources.jobs[source].mappers)
        )

    def _carry_history(self) -> None:
        """Begin the base, declare the collections' settings, and copy the revisions that are carried over."""
        rewrite, sources, old = self._rewrite, self._sources, self._old
        old_settings = old.head.collections
        is_carried = cache(self._is_carried)
        # For each collection, the answers of `is_carried` for the sources that have fed it.
        answers: defaultdict[str, set[bool]] = defaultdict(set)
        for section in old.sections("sorting"):
            for name in section.collections():
                answers[name].add(is_carried(section.revision.source, name))
        carried = [name for name in answers if True in answers[name]]
        carried += [name for name, settings in old_settings.items() if settings.writer == "program"]
        mixed = {name for name in answers if answers[name] == {True, False}}
        rewrite.begin(carried)
        rewrite.state.declare_settings(
            {
                mapper.name: mapper.resolve_settings(old_settings.get(mapper.name))
                for mapper in sources.mappers
            }
        )
        rewrite.state.entity_counts_before_rebuild = old.head.trailer.entities
        if not carried and self._old_cursors.keys() <= self._reread_sources:
            return
        claims = RunCollections(sources.config, sources.mappers, rewrite.state).claims
        carrier = HistoryCarrier(rewrite, is_carried, mixed, claims)
        for section in old.sections("carrying over"):
            revision = section.revision
            carrier.carry(section, whole_source=self._keeps_revisions(revision.source, revision.commit))

    def _carry_cursors(self) -> None:
        """Copy the cursor of each source that keeps its revisions, without the readers that are pruned."""
        for source, cursor in self._old_cursors.items():
            if self._keeps_revisions(source, cursor.commit):
                pruned = self._leftovers.get(source, ()) if self._prunes else ()
                remaining = {
                    name: value for name, value in cursor.reader_states.items() if name not in pruned
                }
                self._rewrite.state.move_cursor(source, structs.replace(cursor, reader_states=remaining))

    def _keeps_revisions(self, source: str, commit: str | None) -> bool:
        """Return whether the source keeps its recorded revisions, being neither read again nor pruned.

        `commit` is None for a revision of a `record()` program, which is always kept.
        """
        is_pruned = self._prunes and source not in self._sources.config.sources
        return commit is None or not (source in self._reread_sources or is_pruned)

    def _keep_leftover_reader_states(self) -> None:
        """Add the readers that have left the config to the new cursors, so a later `--prune` finds them."""
        state = self._rewrite.state
        for source in self._leftovers.keys() & self._reread_sources:
            old_states = self._old_cursors[source].reader_states
            leftovers = {name: old_states[name].invalidated() for name in self._leftovers[source]}
            cursor = state.cursors[source]
            state.move_cursor(source, structs.replace(cursor, reader_states=leftovers | cursor.reader_states))

    def _report(self, resumed_sources: Collection[str]) -> None:
        """Add notes on what was carried over, and findings for unreadable sources and for new errors."""
        result, state = self._rewrite.result, self._rewrite.state
        result.notes += self._rewrite.writer.result.notes
        programs = [name for name, settings in state.settings.items() if settings.writer == "program"]
        leftovers = [f"{name} of {source}" for source, names in self._leftovers.items() for name in names]
        for names, reason in (
            (programs, "`record()` wrote it"),
            (resumed_sources, "it follows the head"),
            ([] if self._prunes else leftovers, "it has left the config; --prune drops it"),
        ):
            if names:
                result.notes.append(f"Carried over as it was, since {reason}: {format_list(names)}.")
        for name, failure in self._sources.failures.items():
            result.findings.append(
                f"Source {name} was not read again, and keeps its past as it was. {failure}"
            )
        old_problems, _ = read_head_ledger(self._old.log).findings()
        errors = [problem for problem in state.problems.values() if problem.severity == "error"]
        if new_errors := [error for error in errors if error.key not in old_problems]:
            result.findings.append(
                f"{new_errors[0]} ({pluralize(len(new_errors), 'new error')}). See `tagledger problems`."
            )
