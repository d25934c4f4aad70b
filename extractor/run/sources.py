"""A run's sources: which have moved, and working on several at once."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...shared.errors import TagledgerError, UsageError
from ...shared.format.model import Cursor
from ...shared.log.chain import Log
from ...shared.progress import Progress
from ...shared.text import a_few, did_you_mean
from ..config.schema import Config
from ..hooks.load import load_handler
from ..mapping.mapper import mappers_of
from .source import SourceJob

T = TypeVar("T")

_CONCURRENT_FETCHES = 8


class Options(NamedTuple):
    cache: Path
    sources: list[str]
    dry_run: bool
    strict: bool
    prune: bool
    workers: int | None
    progress: Progress


class Sources:
    def __init__(self, config: Config, options: Options) -> None:
        self.config = config
        self.options = options
        self.mappers = mappers_of(config)
        specs = {source.handler for source in config.sources.values() if source.handler}
        handlers = {spec: load_handler(spec, config.folder) for spec in specs}
        self.jobs = {
            name: SourceJob(
                name,
                config,
                [mapper for mapper in self.mappers if name in mapper.sources],
                handlers.get(source.handler or ""),
                options.cache,
            )
            for name, source in config.sources.items()
        }
        self.chosen: list[SourceJob] = [
            job for name in _chosen(config, options.sources) if (job := self.jobs[name]).fingerprints
        ]
        self.failures: dict[str, TagledgerError] = {}

    def moved(self, log: Log) -> list[SourceJob]:
        self.failures.clear()
        return [
            job
            for job in self.for_each(self.chosen, lambda job: job.look(), "checking")
            if not job.is_current(log)
        ]

    def for_each(
        self, jobs: list[SourceJob], work: Callable[[SourceJob], T], task: str
    ) -> dict[SourceJob, T]:
        """Work on sources concurrently. The results keep the sources' order, less those that failed."""
        results: dict[SourceJob, T] = {}
        with ThreadPoolExecutor(_CONCURRENT_FETCHES) as pool:
            try:
                futures = {job: pool.submit(work, job) for job in jobs}
                for done, (job, future) in enumerate(futures.items()):
                    self.options.progress(f"{task} sources", done, len(jobs))
                    try:
                        results[job] = future.result()
                    except TagledgerError as error:
                        self.failures[job.name] = error
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                for job in jobs:
                    job.processes.stop()
                raise
        return results

    def leftovers(self, cursors: Mapping[str, Cursor]) -> dict[str, list[str]]:
        """Source -> the collections, or the handler, that no longer read it."""
        jobs = self.jobs
        gone = {
            source: [
                name
                for name in cursor.readings
                if source not in jobs or name not in jobs[source].fingerprints
            ]
            for source, cursor in cursors.items()
        }
        return {source: names for source, names in gone.items() if names}


def _chosen(config: Config, wanted: list[str]) -> list[str]:
    for name in wanted:
        if name not in config.sources:
            hint = did_you_mean(name, config.sources) or f" It has: {a_few(config.sources)}."
            raise UsageError(f"The config has no source `{name}`.{hint}")
    return [name for name in config.sources if not wanted or name in wanted]
