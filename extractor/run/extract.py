"""One extractor run: look at every source, fetch those that moved, record them in order, publish."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from ...shared.errors import RefusedError, TagledgerError
from ...shared.format.model import Reading
from ...shared.log.address import Address, open_storage
from ...shared.log.chain import Log
from ...shared.log.storage import Storage, StrPath
from ...shared.memory import relaxed_collector
from ...shared.progress import Progress, no_progress
from ...shared.text import a_few, counted
from ..config.load import load_config
from ..config.schema import DEFAULT_CONFIG, Config
from ..git.runner import GitError
from ..mapping.mapper import Mapper
from ..mapping.names import Unmatched, judge
from ..readers.handler import load_handler
from ..state.claims import Claims
from ..state.result import ExtractResult
from ..state.writer import Ledger, log_name, open_ledger
from .prune import describe_leftovers, leftovers
from .prune import prune as prune_leftovers
from .replay import SourceRecording
from .source import SourceJob, chosen_sources
from .steps import Plan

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
    extraction = _Extraction(config, Path(cache or default_cache()).absolute(), list(sources), progress)
    with relaxed_collector():
        return extraction.run(storage, dry_run=dry_run, strict=strict, prune=prune, workers=workers)


class _Extraction:
    def __init__(self, config: Config, cache: Path, wanted: list[str], progress: Progress) -> None:
        self._config = config
        self._cache = cache
        self._progress = progress
        self._wanted = wanted
        self._mappers = [Mapper(name, keys, config.folder) for name, keys in config.collections.items()]
        readers = {mapper: set(config.sources_of(mapper.config)) for mapper in self._mappers}
        specs = {source.handler for source in config.sources.values() if source.handler}
        handlers = {spec: load_handler(spec, config.folder) for spec in specs}
        self._jobs = {
            name: SourceJob(
                name,
                config,
                [mapper for mapper in self._mappers if name in readers[mapper]],
                handlers.get(source.handler or ""),
                cache,
            )
            for name, source in config.sources.items()
        }
        self._chosen = [
            job for name in chosen_sources(config, wanted) if (job := self._jobs[name]).fingerprints
        ]
        self._failures: dict[str, TagledgerError] = {}

    def run(
        self, storage: Storage, *, dry_run: bool, strict: bool, prune: bool, workers: int | None
    ) -> ExtractResult:
        log = Log(storage, missing_ok=True)
        log_name(log, self._config.name)
        moved = self._moved(log)
        settings_changed = any(
            log.collections().get(mapper.name) != mapper.settings for mapper in self._mappers
        )
        gone = leftovers(log.head.trailer.sources, self._jobs) if log.head else {}
        if not moved and not (prune and gone) and not (log.head and settings_changed):
            result = ExtractResult(dry_run=dry_run)
            if log.head:
                result.describe_state(log.head.trailer)
            _refuse_errors(result, strict=strict)
        else:
            with open_ledger(storage, self._config.name, self._cache, dry_run=dry_run) as ledger:
                if ledger.log.runs != log.runs:  # Another run got in first, and may have seen newer refs.
                    moved = self._moved(ledger.log)
                result = self._record(ledger, moved, strict=strict, prune=prune, workers=workers)
        result.failures = {name: self._failures[name] for name in self._jobs if name in self._failures}
        if gone and not prune:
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
                    self._progress(f"{task} sources", done, len(jobs))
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

    def _record(
        self, ledger: Ledger, moved: list[SourceJob], *, strict: bool, prune: bool, workers: int | None
    ) -> ExtractResult:
        known = {job: dict(ledger.recorder.tags[job.name]) for job in moved}
        plans = self._for_each(
            moved, lambda job: job.plan(ledger.cursors.get(job.name), known[job]), "fetching"
        )
        if prune:
            self._prune(ledger)
        for mapper in self._mappers:
            ledger.declare(mapper.name, mapper.settings)
        self._record_sources(ledger, plans, workers)
        ledger.summarise()
        _refuse_errors(ledger.result, strict=strict)
        # A first run that could read nothing must not start a log.
        if ledger.log.head or ledger.cursors:
            ledger.publish()
        if not ledger.result.changelog and not ledger.result.dry_run and not ledger.result.open.get("error"):
            for job in moved:
                if job.name not in self._failures:
                    job.remember_idle(ledger.log)
        return ledger.result

    def _prune(self, ledger: Ledger) -> None:
        gone = leftovers(ledger.cursors, self._jobs)
        gone = {source: names for source, names in gone.items() if not self._wanted or source in self._wanted}
        if gone and self._failures:
            ledger.result.notes.append(
                "Nothing was pruned, since a source that failed may be the replacement."
            )
        else:
            prune_leftovers(ledger, gone, set(self._config.collections))

    def _record_sources(self, ledger: Ledger, plans: dict[SourceJob, Plan], workers: int | None) -> None:
        mappers = [mapper for mapper in self._mappers if any(mapper in job.mappers for job in plans)]
        claims = {
            mapper.name: Claims(
                ledger.recorder,
                mapper.name,
                keep_missing=mapper.config.on_missing == "keep",
                sources=set(self._config.sources_of(mapper.config)),
            )
            for mapper in mappers
        }
        new_mappers = [
            mapper for mapper in mappers if not _has_found(ledger, mapper.name, mapper.fingerprint)
        ]
        never_seen: dict[str, Unmatched] = {}
        for job in list(plans):
            plan = plans.pop(job)
            ledger.result.notes += [f"{job.name}: {note}" for note in plan.notes]
            is_last_hope = partial(self._is_last_hope, ledger, job, plans)
            try:
                SourceRecording(job, plan, ledger, claims, never_seen, is_last_hope).record(
                    workers, self._progress
                )
            except GitError as error:
                job.mirror.wipe()
                self._failures[job.name] = job.failure(error)
        # A source that wasn't read may have the fields that the others lack.
        saw_everything = not self._failures and not self._wanted
        for mapper in new_mappers:
            ledger.result.notes += judge(
                mapper.name, mapper.config, never_seen.get(mapper.name, {}), refuse=saw_everything
            )
            if not ledger.recorder.entities[mapper.name]:
                ledger.result.notes.append(f"collections.{mapper.name}: the mapping gives no entity.")

    def _is_last_hope(
        self, ledger: Ledger, job: SourceJob, later: Iterable[SourceJob], collection: str
    ) -> bool:
        found = _has_found(ledger, collection, job.fingerprints[collection])
        return not found and not any(collection in other.fingerprints for other in later)


def _has_found(ledger: Ledger, collection: str, fingerprint: str) -> bool:
    found = Reading(fingerprint, found=True)
    return any(cursor.readings.get(collection) == found for cursor in ledger.cursors.values())


def _refuse_errors(result: ExtractResult, *, strict: bool) -> None:
    if strict and (errors := result.open.get("error")):
        listed = [str(problem) for problem in result.first_open if problem.severity == "error"]
        raise RefusedError(
            f"--strict: {counted(errors, 'open error')}, so nothing was published. "
            "Mend the files, or run without --strict to publish the rest.",
            listed[:5],
        )
