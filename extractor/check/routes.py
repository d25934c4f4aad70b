"""The routes of a check: up to what it compares with, and on from there to the candidate."""

from typing import NamedTuple

from msgspec import structs

from ...shared.errors import UsageError
from ..route import Route
from ..run.source import SourceJob
from ..trees import Commit


class Candidate(NamedTuple):
    """What is checked, under the name that the log would give it."""

    commit: Commit
    # Whether the user chose that name.
    is_named: bool


def for_baseline(route: Route, job: SourceJob) -> Route:
    """The newest revision tells the state, unless a handler or `on_missing` builds on earlier ones."""
    needs_past = job.handler or any(mapper.config.on_missing == "keep" for mapper in job.mappers)
    return Route(route.ahead if needs_past else [route.newest], choice=route.choice)


def standing_after(route: Route, job: SourceJob) -> Route:
    """The next run's, once a fresh log has taken this one."""
    behind = route.ahead if job.config.follow == "tags" else []
    return Route([], route.newest, behind, lambda: route.ahead, route.choice)


def ending_with(route: Route, candidate: Candidate, job: SourceJob) -> Route:
    """A real run would first take the revisions that the log doesn't have yet."""
    commit, ahead = candidate.commit, [] if job.config.follow == "head" else route.ahead
    if candidate.is_named:
        if commit.name in route.names:
            raise UsageError(f"{job.name} has a tag `{commit.name}` already. Give --tag the next one's name.")
    elif found := [count for count, each in enumerate(ahead, 1) if each.id == commit.id]:
        return structs.replace(route, ahead=ahead[: found[-1]], notes=[])
    elif route.base and route.base.id == commit.id:
        return structs.replace(route, ahead=[], notes=[])
    return structs.replace(route, ahead=[*ahead, commit], notes=[])
