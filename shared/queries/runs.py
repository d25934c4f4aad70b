"""The runs of a log, with their revisions."""

from itertools import groupby
from typing import NamedTuple

from msgspec import structs

from ..format.model import Counts, RevisionHead
from ..log.chain import Log
from ..state.restore import newest_revisions
from .diff import Filters


class ListedRun(NamedTuple):
    run: int
    changelog: str
    created: str
    digest: str
    summary: Counts
    # The number of its revisions, whatever the filters.
    size: int
    revisions: list[RevisionHead]
    # The command that made it a base, if one did.
    base: str | None


def list_runs(log: Log, filters: Filters, limit: int | None = None) -> list[ListedRun]:
    """Newest first. `limit` counts revisions."""
    filters.check(log)
    collections, sources = filters.collections, filters.sources
    listed: list[tuple[int, RevisionHead]] = []
    for point, revision in newest_revisions(log):
        counts = {
            name: each for name, each in revision.counts.items() if not collections or name in collections
        }
        if (not sources or revision.source in sources) and (counts or not collections):
            listed.append((point.run, structs.replace(revision, counts=counts)))
            if len(listed) == limit:
                break
    by_run = {run: [item[1] for item in items] for run, items in groupby(listed, lambda item: item[0])}
    if not (collections or sources or limit):  # A run can hold nothing but new settings.
        by_run = {run: by_run.get(run, []) for run in range(log.runs, log.first - 1, -1)}
    return [_listed(log, run, revisions) for run, revisions in by_run.items()]


def _listed(log: Log, run: int, revisions: list[RevisionHead]) -> ListedRun:
    changelog = log.changelog(run)
    created, base, trailer = changelog.header.created, changelog.header.base, changelog.trailer
    return ListedRun(
        run,
        changelog.name,
        created,
        trailer.digest,
        trailer.summary,
        trailer.revisions,
        revisions,
        base and base.by,
    )
