"""Sources whose routes a check chooses, recorded by the same run as any other."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ...shared.format.model import Cursor
from ...shared.log.chain import Log
from ...shared.state.entry import KnownTags
from ..config.schema import Config
from ..git.joined import Joined
from ..route import Route
from ..run.source import SourceJob

T = TypeVar("T")

Router = Callable[[Cursor | None, KnownTags, Callable[[], set[str]]], Route]


class Staged(SourceJob):
    def __init__(
        self,
        job: SourceJob,
        config: Config,
        cache: Path,
        router: Router,
        upstream: SourceJob | None,
        joined: Joined | None = None,
    ) -> None:
        """`upstream` has looked at its remote. Only the source that is checked has trees in `joined`."""
        super().__init__(job.name, config, job.mappers, job.handler, cache)
        self._router = router
        self._upstream = upstream
        self._joined = joined
        if trees := joined or (upstream and upstream.mirror):
            self.mirror = trees

    def look(self) -> None:
        """Its upstream has."""

    def is_current(self, log: Log) -> bool:
        return False

    def remember_idle(self, log: Log) -> None:
        """What a check finds says nothing of the source."""

    def fetching(self, work: Callable[[], T]) -> T:
        if (upstream := self._upstream) is None:
            return work()

        def joined_work() -> T:
            if self._joined:
                self._joined.join(upstream.mirror)
            return work()

        return upstream.fetching(joined_work)

    def route(self, cursor: Cursor | None, known: KnownTags, heads: Callable[[], set[str]]) -> Route:
        return self._router(cursor, known, heads)


def fixed(route: Route) -> Router:
    return lambda cursor, known, heads: route
