"""One extractor run: look at every source, fetch those that moved, record them in order, publish."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...shared.errors import RefusedError, TagledgerError
from ...shared.log.address import Address, open_storage
from ...shared.log.chain import Log
from ...shared.log.storage import Storage, StrPath
from ...shared.memory import relaxed_collector
from ...shared.progress import Progress, no_progress
from ...shared.text import a_few, counted
from ..config.load import load_config, mistake_at
from ..config.schema import DEFAULT_CONFIG, Config, KeyedError
from ..hooks.failures import exits_as_errors
from ..mapping.mapper import Mapper
from ..readers.collection import Collections, MappedCollection
from ..readers.handler import load_handler
from ..state.entities import State
from ..state.result import ExtractResult
from ..state.writer import ChangelogWriter, log_name, next_run
from ..trees import TreeError
from .prune import describe_leftovers, leftovers
from .prune import prune as prune_leftovers
from .replay import Replay
from .source import SourceJob, chosen_sources

T = TypeVar("T")

_CONCURRENT_FETCHES = 8


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "tagledger"


def extract(
    config: Config | StrPath = DEFAULT_CONFIG,
    *,
    changelogs: Address | None = None,
    cache: StrPath | None = None,
    sources: Sequence[str] = (),
    dry_run: bool = False,
    strict: bool = False,
    prune: bool = False,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> ExtractResult:
    """Record what is new in the config's sources as one changelog.

    A source that fails doesn't stop the others, so it raises nothing: see the result's `failures`.
    """
    config = config if isinstance(config, Config) else load_config(config)
    storage = open_storage(config.changelog_folder if changelogs is None else changelogs)
    cache_folder = Path(cache or default_cache()).absolute()
    options = _Options(cache_folder, list(sources), dry_run, strict, prune, workers, progress)
    with relaxed_collector(), exits_as_errors():
        return _Extraction(config, options).run(storage)


class _Options(NamedTuple):
    cache: Path
    sources: list[str]
    dry_run: bool
    strict: bool
    prune: bool
    workers: int | None
    progress: Progress


class _Extraction:
    def __init__(self, config: Config, options: _Options) -> None:
        self._config = config
        self._options = options
        self._mappers = [
            Mapper(name, keys, config.folder, config.sources_of(keys))
            for name, keys in config.collections.items()
        ]
        specs = {source.handler for source in config.sources.values() if source.handler}
        handlers = {spec: load_handler(spec, config.folder) for spec in specs}
        self._jobs = {
            name: SourceJob(
                name,
                config,
                [mapper for mapper in self._mappers if name in mapper.sources],
                handlers.get(source.handler or ""),
                options.cache,
            )
            for name, source in config.sources.items()
        }
        self._chosen = [
            job for name in chosen_sources(config, options.sources) if (job := self._jobs[name]).fingerprints
        ]
        self._failures: dict[str, TagledgerError] = {}

    def run(self, storage: Storage) -> ExtractResult:
        options = self._options
        log = Log(storage, missing_ok=True)
        log_name(log, self._config.name)
        moved = self._moved(log)
        settings_changed = any(
            log.collections().get(mapper.name) != mapper.settings for mapper in self._mappers
        )
        gone = leftovers(log.head.trailer.sources, self._jobs) if log.head else {}
        if not moved and not (options.prune and gone) and not (log.head and settings_changed):
            result = ExtractResult(dry_run=options.dry_run)
            if log.head:
                result.describe_state(log.head.trailer)
            _refuse_errors(result, strict=options.strict)
        else:
            with next_run(storage, self._config.name, options.cache, dry_run=options.dry_run) as (
                state,
                writer,
            ):
                if writer.log.runs != log.runs:  # Another run got in first, and may have seen newer refs.
                    moved = self._moved(writer.log)
                self._record(state, writer, moved)
            result = writer.result
        result.failures = {name: self._failures[name] for name in self._jobs if name in self._failures}
        if gone and not options.prune:
            result.notes.append(
                f"No longer in the config, and kept until --prune: {a_few(describe_leftovers(gone))}"
            )
        return result

    def _moved(self, log: Log) -> list[SourceJob]:
        self._failures.clear()
        return [
            job for job in self._for_each(self._chosen, SourceJob.look, "checking") if not job.is_current(log)
        ]

    def _for_each(
        self, jobs: list[SourceJob], work: Callable[[SourceJob], T], task: str
    ) -> dict[SourceJob, T]:
        """Work on sources concurrently. The results keep the sources' order, less those that failed."""
        results: dict[SourceJob, T] = {}
        with ThreadPoolExecutor(_CONCURRENT_FETCHES) as pool:
            try:
                futures = {job: pool.submit(work, job) for job in jobs}
                for done, (job, future) in enumerate(futures.items()):
                    self._options.progress(f"{task} sources", done, len(jobs))
                    try:
                        results[job] = future.result()
                    except TagledgerError as error:
                        self._failures[job.name] = error
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                for job in jobs:
                    job.processes.stop()
                raise
        return results

    def _record(self, state: State, writer: ChangelogWriter, moved: list[SourceJob]) -> None:
        result = writer.result
        collections = Collections(self._config, self._mappers, state)
        replays = self._for_each(moved, lambda job: job.plan(state, result, collections), "fetching")
        if self._options.prune:
            self._prune(state, writer)
        state.declare({mapper.name: mapper.settings for mapper in self._mappers})
        self._record_sources(writer, replays, collections.mapped)
        trailer = writer.summarise()
        _refuse_errors(result, strict=self._options.strict)
        # A first run that could read nothing must not start a log.
        if writer.log.head or state.cursors:
            writer.publish(trailer)
        if not result.changelog and not result.dry_run and not result.open.get("error"):
            for job in moved:
                if job.name not in self._failures:
                    job.remember_idle(writer.log)

    def _prune(self, state: State, writer: ChangelogWriter) -> None:
        wanted = self._options.sources
        gone = leftovers(state.cursors, self._jobs)
        gone = {source: names for source, names in gone.items() if not wanted or source in wanted}
        if gone and self._failures:
            writer.result.notes.append(
                "Nothing was pruned, since a source that failed may be the replacement."
            )
        else:
            prune_leftovers(state, writer, gone, set(self._config.collections))

    def _record_sources(
        self,
        writer: ChangelogWriter,
        replays: dict[SourceJob, Replay],
        collections: dict[str, MappedCollection],
    ) -> None:
        options = self._options
        for job in replays:
            for mapper in job.mappers:
                collections[mapper.name].waiting.add(job.name)
        read = [collection for collection in collections.values() if collection.waiting]
        for job in list(replays):
            replay = replays.pop(job)
            writer.result.notes += [f"{job.name}: {note}" for note in replay.setting.route.notes]
            for mapper in job.mappers:
                collections[mapper.name].waiting.remove(job.name)
            try:
                replay.record(writer, job.config.follow, job.refs_digest, options.workers, options.progress)
            except TreeError as error:
                job.mirror.wipe()
                self._failures[job.name] = job.failure(error)
        try:
            writer.result.notes += [note for collection in read for note in collection.judge()]
        except KeyedError as error:
            raise mistake_at(self._config.file, error.keys, str(error)) from None


def _refuse_errors(result: ExtractResult, *, strict: bool) -> None:
    if strict and (errors := result.open.get("error")):
        listed = [str(problem) for problem in result.first_open if problem.severity == "error"]
        raise RefusedError(
            f"--strict: {counted(errors, 'open error')}, so nothing was published. "
            "Mend the files, or run without --strict to publish the rest.",
            listed[:5],
        )
