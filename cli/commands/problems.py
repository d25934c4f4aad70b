"""`problems`: what is broken upstream, worded for whoever owns the repository."""

from collections.abc import Iterator
from itertools import groupby
from typing import Annotated

import typer

from ...shared.format.model import short_revision
from ...shared.queries.diff import Filters
from ...shared.queries.problems import Case, cases
from ...shared.text import a_few, counted
from ..options import Changelogs, Collections, ConfigFile, Json, Sources, open_log
from ..output.durations import age
from ..output.terminal import Style, page, page_json


def problems_command(
    closed_too: Annotated[bool, typer.Option("--all", help="Also those that were mended.")] = False,
    sources: Sources = None,
    collections: Collections = None,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """List the open problems by source, with the entities that they hold.

    \b
    Examples:
      tagledger problems
      tagledger problems --all --source catalogue > for-the-catalogue-team.txt
    """
    log = open_log(changelogs, config)
    Filters(collections or [], sources or []).check(log)
    found = [
        case
        for case in cases(log, closed_too=closed_too)
        if (not sources or case.problem.source in sources)
        and (not collections or case.problem.collection in collections)
    ]
    found.sort(
        key=lambda case: (
            case.problem.source,
            case.closed is not None,
            case.problem.file,
            case.problem.line or 0,
        )
    )
    if json:
        page_json({"problems": [case.as_json() for case in found]})
    else:
        page(_lines(found) if found else ["No problems." if closed_too else "No open problems."])
    return 0


def _lines(found: list[Case]) -> Iterator[str]:
    style = Style()
    for number, (source, grouped) in enumerate(groupby(found, lambda case: case.problem.source)):
        listed = list(grouped)
        still_open = sum(case.closed is None for case in listed)
        mended = f", {len(listed) - still_open:,} mended" if still_open < len(listed) else ""
        held = len({(case.problem.collection, name) for case in listed for name in case.held})
        holding = f", holding {counted(held, 'entity', 'entities')}" if held else ""
        if number:
            yield ""
        yield style.bold(f"{source}: {counted(still_open, 'open problem')}{holding}{mended}")
        for case in listed:
            yield from ("", *_case_lines(case, style))


def _case_lines(case: Case, style: Style) -> Iterator[str]:
    problem = case.problem
    paint = style.dim if case.closed else style.red if problem.severity == "error" else style.yellow
    yield f"  {paint(problem.severity)}  {style.bold(problem.spot or problem.collection or 'handler')}"
    yield style.plain(f"    {problem.cause}")
    since = f"since {short_revision(case.opened.revision)} ({case.opened.date[:10]})"
    if case.closed:
        yield style.dim(
            f"    {since}, mended at {short_revision(case.closed.revision)} ({case.closed.date[:10]})"
        )
    elif case.held:
        entities = counted(len(case.held), "entity", "entities")
        yield style.dim(
            f"    {since}; {entities} of {problem.collection} held for {age(case.opened.date)}: "
            f"{a_few(case.held)}"
        )
    else:
        yield style.dim(f"    {since}, for {age(case.opened.date)}")
