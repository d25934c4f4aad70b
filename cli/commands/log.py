"""`log`: the runs and their revisions."""

from collections.abc import Iterator
from itertools import chain, groupby
from typing import Annotated, Any

import msgspec
import typer

from ...shared.format.model import Point, RevisionHead
from ...shared.log.chain import Log
from ...shared.log.points import Points
from ...shared.queries.diff import Filters
from ...shared.text import counted
from ..options import (
    Changelogs,
    Collections,
    ConfigFile,
    Json,
    Sources,
    open_log,
)
from ..output import render
from ..output.terminal import Cell, Style, page, page_json, table


def log_command(
    collections: Collections = None,
    sources: Sources = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", ge=1, metavar="N", help="Only the newest N revisions.")
    ] = None,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """List the runs and their revisions, newest first, with counts.

    \b
    Examples:
      tagledger log -n 10
      tagledger log --source mime-db --collection mime_types
    """
    log = open_log(changelogs, config)
    Filters(collections or [], sources or []).check(log)
    listed: list[tuple[Point, RevisionHead]] = []
    for point, revision in reversed(Points(log).revisions.items()):
        counts = {
            name: each for name, each in revision.counts.items() if not collections or name in collections
        }
        if (not sources or revision.source in sources) and (counts or not collections):
            listed.append((point, msgspec.structs.replace(revision, counts=counts)))
    by_run = {
        run: [item[1] for item in items] for run, items in groupby(listed[:limit], lambda item: item[0].run)
    }
    if not (collections or sources or limit):  # A run can hold nothing but new settings.
        by_run = {run: by_run.get(run, []) for run in range(log.runs, 0, -1)}
    if json:
        page_json({"runs": [_run_json(log, run, revisions) for run, revisions in by_run.items()]})
    else:
        page(_log_lines(log, by_run))
    return 0


def _run_json(log: Log, run: int, revisions: list[RevisionHead]) -> dict[str, Any]:
    changelog = log.changelog(run)
    about = {
        "run": run,
        "changelog": changelog.path.name,
        "created": changelog.header.created,
        "digest": changelog.digest,
    }
    return about | changelog.trailer.summary | {"revisions": [*map(render.revision_json, revisions)]}


def _log_lines(log: Log, by_run: dict[int, list[RevisionHead]]) -> Iterator[str]:
    style = Style()
    rows: list[list[Cell]] = [
        [
            "",
            (revision.label, style.yellow),
            (((revision.commit or "")[:10] if revision.is_tag else ""), style.dim),
            revision.date[:10],
            *render.count_cells(render.totals(revision.counts), style),
            (render.remark(revision), style.dim),
        ]
        for revision in chain.from_iterable(by_run.values())
    ]
    lines = iter(table(rows, right=range(4, 8)))
    for number, (run, revisions) in enumerate(by_run.items()):
        changelog = log.changelog(run)
        counts = " ".join(
            paint(text) for text, paint in render.count_cells(changelog.trailer.summary, style) if text
        )
        size = (
            counted(changelog.trailer.revisions, "revision")
            if changelog.trailer.revisions
            else "settings only"
        )
        if number:
            yield ""
        yield f"{style.bold(f'run {run}')}  {changelog.header.created}  {size}  {counts}".rstrip()
        yield from (next(lines) for _ in revisions)
    if not by_run:
        yield "No revisions."
