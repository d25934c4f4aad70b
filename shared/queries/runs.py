"""Lists the runs of a log with their revisions, for `tagledger log`."""

from typing import NamedTuple

from msgspec import structs

from ..format.model import Counts, RevisionHeader
from ..log.chain import Log
from ..state.restore import read_revisions_newest_first
from .diff import Filters


class ListedRun(NamedTuple):
    """One run, as `tagledger log` shows it."""

    run: int
    # The changelog's file name.
    changelog: str
    created: str
    digest: str
    # The run's changes by operation, whatever the filters.
    summary: Counts
    # The number of the run's revisions, whatever the filters.
    revision_count: int
    # The revisions that pass the filters, newest first.
    revisions: list[RevisionHeader]
    # The command that made the changelog a base, if one did.
    base: str | None


def list_runs(log: Log, filters: Filters, limit: int | None = None) -> list[ListedRun]:
    """Return the runs with their revisions that pass the filters on collections and sources, newest first.

    `limit` is the most revisions to list. Each revision's counts are cut down to the wanted collections.
    """
    filters.check(log)
    collections, sources = filters.collections, filters.sources
    by_run: dict[int, list[RevisionHeader]] = {}
    listed = 0
    for point, revision in read_revisions_newest_first(log):
        counts = {
            name: by_op for name, by_op in revision.counts.items() if not collections or name in collections
        }
        if (not sources or revision.source in sources) and (counts or not collections):
            by_run.setdefault(point.run, []).append(structs.replace(revision, counts=counts))
            listed += 1
            if listed == limit:
                break
    if not (collections or sources or limit):  # Also list the runs that hold nothing but new settings.
        by_run = {run: by_run.get(run, []) for run in range(log.runs, log.first - 1, -1)}
    return [_describe_run(log, run, revisions) for run, revisions in by_run.items()]


def _describe_run(log: Log, run: int, revisions: list[RevisionHeader]) -> ListedRun:
    changelog = log.changelog(run)
    header, trailer = changelog.header, changelog.trailer
    base = header.base and header.base.command
    return ListedRun(
        run,
        changelog.name,
        header.created,
        trailer.digest,
        trailer.summary,
        trailer.revisions,
        revisions,
        base,
    )
