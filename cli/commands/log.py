"""The command `log`, which lists the runs and their revisions."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

import typer

from ...shared.format.model import RevisionHeader, sum_counts
from ...shared.queries.diff import Filters
from ...shared.queries.runs import ListedRun, list_runs
from ...shared.text import pluralize
from .. import options
from ..output import render
from ..output.terminal import Cell, Style, format_table, print_json, print_lines


def log_command(
    collections: options.Collections = None,
    sources: options.Sources = None,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", ge=1, metavar="N", help="Only the newest N revisions.")
    ] = None,
    config: options.ConfigFile = None,
    changelogs: options.Changelogs = None,
    json: options.Json = False,
) -> int:
    """List the runs and their revisions, newest first, with counts.

    \b
    Examples:
      tagledger log -n 10
      tagledger log --source mime-db --collection mime_types
    """
    runs = list_runs(options.open_log(changelogs, config), Filters(collections or [], sources or []), limit)
    if json:
        print_json({"runs": [*map(_run_to_json, runs)]}, paged=True)
    else:
        print_lines(_format_runs(runs) if runs else ["No revisions."], paged=True)
    return 0


def _run_to_json(run: ListedRun) -> dict[str, Any]:
    header = {"run": run.run, "changelog": run.changelog, "created": run.created, "digest": run.digest}
    revisions = [*map(render.revision_to_json, run.revisions)]
    return {**header, "base": run.base, **run.summary, "revisions": revisions}


def _format_revision_cells(revision: RevisionHeader, style: Style) -> list[Cell]:
    """Return a revision's row: an empty cell that indents it, its name, commit, date, counts and a note."""
    note = "folded into the starting state" if revision.folded else render.format_revision_note(revision)
    commit = render.format_tag_commit(revision)
    counts = render.format_count_cells(sum_counts(revision.counts), style)
    return [
        "",
        (revision.label, style.yellow),
        (commit, style.dim),
        revision.date[:10],
        *counts,
        (note, style.dim),
    ]


def _format_runs(runs: list[ListedRun]) -> Iterator[str]:
    """Yield a heading for each run, followed by a line for each of its revisions."""
    style = Style()
    # The revisions of all runs form one table, so that the columns line up from run to run.
    rows = [_format_revision_cells(revision, style) for run in runs for revision in run.revisions]
    revision_lines = iter(format_table(rows, right_aligned=range(4, 8)))
    for index, run in enumerate(runs):
        if index:
            yield ""
        counts = " ".join(
            styler(text) for text, styler in render.format_count_cells(run.summary, style) if text
        )
        content = pluralize(run.revision_count, "revision") if run.revision_count else "settings only"
        if run.base:
            content += f", written by {run.base}"
        yield f"{style.bold(f'run {run.run}')}  {run.created}  {content}  {counts}".rstrip()
        yield from islice(revision_lines, len(run.revisions))
