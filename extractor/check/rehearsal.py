"""A dry run over a log, in which the candidate is the source's next revision."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import structs

from ...shared.errors import TagledgerError, UsageError
from ...shared.format.model import Cursor, label, short_revision
from ...shared.log.chain import Log
from ...shared.log.overlay import Overlay
from ...shared.log.storage import Storage
from ...shared.state.entry import KnownTags
from ...shared.text import a_few
from ...shared.version import VERSION
from ..config.schema import Config
from ..digest import digest_of
from ..route import Route
from ..run.extract import run_sources
from ..run.source import SourceJob
from ..run.sources import Sources
from ..state.result import ExtractResult
from .earlier_config import earlier_config
from .routes import Candidate, ending_with, for_baseline, standing_after
from .shelf import kept_log
from .staged import Router, Staged, fixed
from .subject import Subject, remote_of, source_failure

T = TypeVar("T")


class Rehearsed(NamedTuple):
    before: Log
    # The same, with at most one more changelog.
    after: Log
    # What `before` is, in words.
    base: str
    result: ExtractResult


class _Leg(NamedTuple):
    """One source's part in a run."""

    router: Router
    upstream: SourceJob | None


class Rehearsal:
    def __init__(self, sources: Sources, subject: Subject | None, scratch: Path) -> None:
        """With no subject, it tries the config alone."""
        self._sources = sources
        self._subject = subject
        self._scratch = scratch
        self._cache = sources.options.cache
        self._own = subject and subject.job.name
        self.notes: list[str] = []
        # The other sources that it would have read, and couldn't.
        self.unread: set[str] = set()

    def on_log(self, log: Log, candidate: Candidate | None) -> Rehearsed:
        cursors = log.cursors
        edited = [
            job for job in self._others() if job.name not in cursors or job.is_edited(cursors[job.name])
        ]
        legs = {job.name: _Leg(_rereading(job), job) for job in self._reachable(edited, SourceJob.look)}
        base = f"run {log.runs} of {log}"
        if (subject := self._subject) and candidate:
            legs[subject.job.name] = self._onwards(subject, candidate)
            if cursor := cursors.get(subject.job.name):
                base = f"{label(subject.job.name, cursor.revision)} ({base})"
        return self._on_top_of(log, base, legs)

    def _onwards(self, subject: Subject, candidate: Candidate) -> _Leg:
        upstream = subject.upstream(self._sources.config, self._cache, self.notes)

        def router(cursor: Cursor | None, known: KnownTags, heads: Callable[[], set[str]]) -> Route:
            if upstream is None:
                return Route([candidate.commit])
            route = ending_with(upstream.route(cursor, known, heads), candidate, subject.job)
            if pending := [short_revision(commit.name) for commit in route.ahead[:-1]]:
                self.notes.append(f"This includes {a_few(pending)}, which the log doesn't have yet.")
            return route

        return _Leg(router, upstream)

    def on_revision(self, ref: str | None, candidate: Candidate) -> Rehearsed:
        """Against a log of its own, of that revision or else of the newest selected one."""
        subject = self._subject
        assert subject
        job = subject.job
        routes = self._reachable(self._related(job), _looked_route)
        starts = {other.name: (route, other) for other, route in routes.items()}
        own, upstream = self._own_start(subject, ref)
        before = self._baseline(subject, {**starts, job.name: (own, upstream)} if own else {**starts}, own)
        legs = {
            other.name: _Leg(fixed(standing_after(route, other)), other) for other, route in routes.items()
        }
        route = ending_with(standing_after(own, job), candidate, job) if own else Route([candidate.commit])
        legs[job.name] = _Leg(fixed(route), upstream)
        if own is None:
            return self._on_top_of(before, "nothing, as there is no revision yet", legs)
        base = label(job.name, own.newest.name)
        return self._on_top_of(before, base if ref in (None, own.newest.name) else f"{base} ({ref})", legs)

    def _own_start(self, subject: Subject, ref: str | None) -> tuple[Route | None, SourceJob | None]:
        if ref is not None:
            commit = subject.base(ref)
            return commit and Route([commit]), None
        if (upstream := subject.upstream(self._sources.config, self._cache, self.notes)) is None:
            return None, None
        try:
            route = _first_route(upstream)
        except TagledgerError as error:
            raise source_failure(upstream.name, error) from None
        subject.trees.join(upstream.mirror)
        return route, upstream

    def _others(self) -> list[SourceJob]:
        return [job for job in self._sources.jobs.values() if job.name != self._own and job.fingerprints]

    def _related(self, job: SourceJob) -> list[SourceJob]:
        """The sources that share a collection with it, or whose collections are linked to its own."""
        links = [
            (mapper.name, target)
            for mapper in self._sources.mappers
            for target in mapper.settings.references.values()
        ]
        # Only a handler's code knows its collections, so it may have any that no mapping has.
        unmapped = {target for _, target in links} - self._sources.config.collections.keys()

        def collections(job: SourceJob) -> set[str]:
            return {mapper.name for mapper in job.mappers} | (unmapped if job.handler else set())

        own = collections(job)
        near = own.union(*(link for link in links if not own.isdisjoint(link)))
        return [other for other in self._others() if not near.isdisjoint(collections(other))]

    def _reachable(self, jobs: list[SourceJob], work: Callable[[SourceJob], T]) -> dict[SourceJob, T]:
        """A data repository's CI may have no right to read the other sources."""
        results = self._sources.for_each(jobs, work, "checking")
        for name, error in self._sources.failures.items():
            if self._subject is None:
                raise source_failure(name, error)
            self.unread.add(name)
            self.notes.append(f"The source {name} was left out. {error}")
        return results

    def _baseline(
        self, subject: Subject, starts: dict[str, tuple[Route, SourceJob | None]], own: Route | None
    ) -> Log:
        if not starts:
            return Log(self._scratch / "nothing", missing_ok=True)
        config = self._sources.config
        earlier = own and earlier_config(
            config, subject.checkout, subject.trees, own.newest.tree, self._scratch
        )
        if earlier:
            try:
                return self._kept(earlier, starts)
            except UsageError:
                self.notes.append("The base's own config doesn't work on it, so today's read both sides.")
        return self._kept(config, starts)

    def _kept(self, config: Config, starts: dict[str, tuple[Route, SourceJob | None]]) -> Log:
        sources = Sources(config, self._sources.options._replace(dry_run=False))
        key = digest_of(
            VERSION,
            config.name,
            [(mapper.name, mapper.settings, mapper.sources) for mapper in sources.mappers],
            [
                (
                    name,
                    remote_of(job).shown,
                    job.config.follow,
                    job.fingerprints,
                    route.choice,
                    route.ahead,
                )
                for name, (route, _) in starts.items()
                for job in [sources.jobs[name]]
            ],
        )
        legs = {name: _Leg(fixed(route), upstream) for name, (route, upstream) in starts.items()}
        return kept_log(self._scratch, key, lambda folder: self._run(sources, folder, legs))

    def _on_top_of(self, before: Log, base: str, legs: dict[str, _Leg]) -> Rehearsed:
        result = self._run(self._sources, overlay := Overlay(before.storage, self._cache), legs)
        return Rehearsed(before, Log(overlay, missing_ok=True), base, result)

    def _run(self, sources: Sources, storage: Storage, legs: dict[str, _Leg]) -> ExtractResult:
        trees = self._subject and self._subject.trees
        sources.chosen = [
            Staged(job, sources.config, self._cache, *legs[name], trees if name == self._own else None)
            for name, job in sources.jobs.items()
            if name in legs and job.fingerprints
        ]
        result = run_sources(sources, storage, None)
        for name, error in result.failures.items():
            raise source_failure(name, error)
        return result


def _first_route(job: SourceJob) -> Route:
    return for_baseline(job.fetching(lambda: job.route(None, {}, set)), job)


def _looked_route(job: SourceJob) -> Route:
    job.look()
    return _first_route(job)


def _rereading(job: SourceJob) -> Router:
    """Where the source stands, so that only the edit shows."""

    def router(cursor: Cursor | None, known: KnownTags, heads: Callable[[], set[str]]) -> Route:
        route = job.route(cursor, known, heads)
        return structs.replace(route, ahead=[] if route.base else route.ahead, notes=[])

    return router
