"""`show` and `diff`."""

from enum import StrEnum
from itertools import chain
from typing import Annotated, Any, Literal

import typer

from ...shared.format.model import OPS, totals
from ...shared.queries.diff import Difference, Filters, diff, diff_span, tally
from ...shared.state.points import Points
from ...shared.text import counted
from ..options import (
    Changelogs,
    Collections,
    ConfigFile,
    Full,
    Json,
    Sources,
    complete_point,
    open_log,
)
from ..output import markdown, render
from ..output.terminal import Style, page, page_json

_Operation = StrEnum("_Operation", OPS)

Ids = Annotated[list[str] | None, typer.Option("--id", metavar="GLOB", help="Only these ids.")]
Operations = Annotated[list[_Operation] | None, typer.Option("--op", help="Only this operation.")]
Stat = Annotated[bool, typer.Option("--stat", help="Only the counts.")]
Format = Annotated[
    Literal["text", "markdown"], typer.Option("--format", help="markdown suits release notes.")
]


def _point(name: str) -> Any:
    return typer.Argument(
        metavar=name, autocompletion=complete_point, help="A run, tag, SOURCE@TAG, commit or date."
    )


def show_command(
    point: Annotated[str, _point("POINT")] = "head",
    stat: Stat = False,
    collections: Collections = None,
    sources: Sources = None,
    ids: Ids = None,
    ops: Operations = None,
    full: Full = False,
    output: Format = "text",
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Show what one revision or run changed, field by field. Default: the newest run.

    \b
    Examples:
      tagledger show v1.54.0
      tagledger show run:3 --stat
      tagledger show 2024-07-12 --op remove --id 'text/*'
    """
    log = open_log(changelogs, config)
    start, end = Points(log).span(point)
    revisions = [section.revision for section in log.sections(start, end)]
    style = _style(output)
    heading = [render.revision_line(revision, end.run, style) for revision in revisions]
    if len(heading) != 1:
        span = f", {revisions[0].label} to {revisions[-1].label}" if revisions else ""
        heading = [style.yellow(f"run {end.run}: {counted(len(revisions), 'revision')}{span}")]
    about = {"run": end.run, "revisions": [*map(render.revision_json, revisions)]}
    differences = diff_span(log, start, end, _filters(collections, sources, ids, ops))
    return _print_diff(differences, about if json else heading, output, stat=stat, full=full)


def diff_command(
    first: Annotated[str, _point("A")],
    second: Annotated[str, _point("B")] = "head",
    stat: Stat = False,
    collections: Collections = None,
    sources: Sources = None,
    ids: Ids = None,
    ops: Operations = None,
    full: Full = False,
    output: Format = "text",
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Show the net difference from A to B (default: the head), field by field.

    \b
    Examples:
      tagledger diff v1.52.0 v1.54.0
      tagledger diff 2024-01-01 --stat
    """
    differences = diff(open_log(changelogs, config), first, second, _filters(collections, sources, ids, ops))
    heading = {"from": first, "to": second} if json else [_style(output).yellow(f"{first} → {second}")]
    return _print_diff(differences, heading, output, stat=stat, full=full)


def _style(output: str) -> Style:
    return markdown.Unstyled() if output == "markdown" else Style()


def _filters(
    collections: list[str] | None, sources: list[str] | None, ids: list[str] | None, ops: list[Any] | None
) -> Filters:
    return Filters(collections or [], sources or [], ids or [], ops or [])


def _print_diff(
    differences: list[Difference],
    heading: list[str] | dict[str, Any],
    output: str,
    *,
    stat: bool,
    full: bool,
) -> int:
    """The heading is a dict for JSON output."""
    counts = tally(differences)
    if isinstance(heading, dict):
        changes = {} if stat else {"changes": [difference.as_json() for difference in differences]}
        page_json(heading | totals(counts) | {"collections": counts} | changes)
    elif output == "markdown":
        head = [f"### {markdown.code(heading[0])}", *markdown.stat_table(counts)]
        page(markdown.with_changes(head, [] if stat else differences, full=full))
    else:
        details = (
            ()
            if stat or not differences
            else chain([""], render.difference_lines(differences, Style(), full=full))
        )
        page(chain(heading, render.stat_lines(counts), details))
    return 0
