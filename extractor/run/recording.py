"""Recording the sources that have moved, in order, and publishing the changelog."""

from functools import partial

from ..config.load import mistake_at
from ..config.schema import KeyedError
from ..readers.base import Setting
from ..readers.collection import Collections
from ..readers.walk import Walker
from ..state.entities import State
from ..state.writer import ChangelogWriter
from ..trees import TreeError
from .prune import prune
from .redactions import honour_redactions
from .replay import Replay
from .source import SourceJob
from .sources import Sources


class Recording:
    def __init__(self, sources: Sources, state: State, writer: ChangelogWriter) -> None:
        self._sources = sources
        self._options = sources.options
        self._state = state
        self._writer = writer
        self._result = writer.result
        self._collections = Collections(sources.config, sources.mappers, state)
        self._result.notes += honour_redactions(writer.log, state, sources.mappers)

    def record(self, moved: list[SourceJob]) -> None:
        sources, writer, result = self._sources, self._writer, self._result
        replays = self.plan(moved)
        if self._options.prune:
            self._prune()
        self.replay(replays)
        trailer = writer.summarise()
        if self._options.strict:
            result.refuse_errors()
        # A first run that could read nothing must not start a log.
        if writer.log.head or self._state.cursors:
            writer.publish(trailer)
        if not result.changelog and not result.dry_run and not result.open.get("error"):
            for job in moved:
                if job.name not in sources.failures:
                    job.remember_idle(writer.log)

    def plan(self, jobs: list[SourceJob]) -> dict[SourceJob, Replay]:
        """Less those that fail. It only reads and fetches."""
        return self._sources.for_each(jobs, lambda job: job.fetching(partial(self._plan, job)), "fetching")

    def _plan(self, job: SourceJob) -> Replay:
        state, collections = self._state, self._collections
        route = job.route(state.cursors.get(job.name), state.tags(job.name), partial(state.heads, job.name))
        folders = (
            [""] if job.handler else [folder for mapper in job.mappers for folder in mapper.files.folders]
        )
        walker = Walker(job.mirror, folders, len(job.mappers))
        setting = Setting(
            job.name, job.mirror.remote.shown, route, walker, state, self._result, collections.claims
        )
        return Replay(
            setting, job.handler, [collections.mapped[mapper.name] for mapper in job.mappers]
        ).plan()

    def _prune(self) -> None:
        wanted = self._options.sources
        gone = self._sources.leftovers(self._state.cursors)
        gone = {source: names for source, names in gone.items() if not wanted or source in wanted}
        if gone and self._sources.failures:
            self._result.notes.append(
                "Nothing was pruned, since a source that failed may be the replacement."
            )
        else:
            prune(self._state, self._writer, gone, self._collections)

    def replay(self, replays: dict[SourceJob, Replay]) -> None:
        self._collections.declare()
        options, collections = self._options, self._collections.mapped
        for job in replays:
            for mapper in job.mappers:
                collections[mapper.name].waiting.add(job.name)
        read = [collection for collection in collections.values() if collection.waiting]
        for job in list(replays):
            replay = replays.pop(job)
            self._result.notes += [f"{job.name}: {note}" for note in replay.setting.route.notes]
            for mapper in job.mappers:
                collections[mapper.name].waiting.remove(job.name)
            try:
                replay.record(
                    self._writer, job.config.follow, job.refs_digest, options.workers, options.progress
                )
            except TreeError as error:
                job.mirror.wipe()
                self._sources.failures[job.name] = job.failure(error)
        try:
            self._result.notes += [note for collection in read for note in collection.judge()]
        except KeyedError as error:
            raise mistake_at(self._sources.config.file, error.keys, str(error)) from None
