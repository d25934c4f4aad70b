"""`log`: the runs and their revisions."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from ...shared.format.model import totals
from ...shared.queries.diff import Filters
from ...shared.queries.runs import ListedRun, list_runs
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
    runs = list_runs(open_log(changelogs, config), Filters(collections or [], sources or []), limit)
    if json:
        page_json({"runs": [*map(_run_json, runs)]})
    else:
        page(_log_lines(runs))
    return 0


def _run_json(run: ListedRun) -> dict[str, Any]:
    about = {"run": run.run, "changelog": run.changelog, "created": run.created, "digest": run.digest}
    about |= {"base": run.base}
    return about | run.summary | {"revisions": [*map(render.revision_json, run.revisions)]}


def _log_lines(runs: list[ListedRun]) -> Iterator[str]:
    style = Style()
    rows: list[list[Cell]] = [
        [
            "",
            (revision.label, style.yellow),
            (((revision.commit or "")[:10] if revision.is_tag else ""), style.dim),
            revision.date[:10],
            *render.count_cells(totals(revision.counts), style),
            ("folded into the starting state" if revision.folded else render.remark(revision), style.dim),
        ]
        for run in runs
        for revision in run.revisions
    ]
    lines = iter(table(rows, right=range(4, 8)))
    for number, run in enumerate(runs):
        counts = " ".join(paint(text) for text, paint in render.count_cells(run.summary, style) if text)
        size = counted(run.size, "revision") if run.size else "settings only"
        size += f", written by {run.base}" if run.base else ""
        if number:
            yield ""
        yield f"{style.bold(f'run {run.run}')}  {run.created}  {size}  {counts}".rstrip()
        yield from (next(lines) for _ in run.revisions)
    if not runs:
        yield "No revisions."
