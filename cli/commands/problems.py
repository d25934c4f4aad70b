"""`problems`: what is broken upstream, worded for whoever owns the repository."""

from collections.abc import Iterator
from itertools import groupby
from typing import Annotated

import typer

from ...shared.format.model import short_revision
from ...shared.queries.diff import Filters
from ...shared.queries.problems import ProblemHistory, problem_histories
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
        history
        for history in problem_histories(log, closed_too=closed_too)
        if (not sources or history.problem.source in sources)
        and (not collections or history.problem.collection in collections)
    ]
    found.sort(
        key=lambda history: (
            history.problem.source,
            history.closed is not None,
            history.problem.file,
            history.problem.line or 0,
        )
    )
    if json:
        page_json({"problems": [history.as_json() for history in found]})
    else:
        page(_lines(found) if found else ["No problems." if closed_too else "No open problems."])
    return 0


def _lines(found: list[ProblemHistory]) -> Iterator[str]:
    style = Style()
    for number, (source, grouped) in enumerate(groupby(found, lambda history: history.problem.source)):
        listed = list(grouped)
        still_open = sum(history.closed is None for history in listed)
        mended = f", {len(listed) - still_open:,} mended" if still_open < len(listed) else ""
        held = len({(history.problem.collection, name) for history in listed for name in history.held})
        holding = f", holding {counted(held, 'entity', 'entities')}" if held else ""
        if number:
            yield ""
        yield style.bold(f"{source}: {counted(still_open, 'open problem')}{holding}{mended}")
        for history in listed:
            yield from ("", *_problem_lines(history, style))


def _problem_lines(history: ProblemHistory, style: Style) -> Iterator[str]:
    problem = history.problem
    paint = style.dim if history.closed else style.red if problem.severity == "error" else style.yellow
    yield f"  {paint(problem.severity)}  {style.bold(problem.spot or problem.collection or 'handler')}"
    yield style.plain(f"    {problem.text}")
    since = f"since {short_revision(history.opened.revision)} ({history.opened.date[:10]})"
    if history.closed:
        yield style.dim(
            f"    {since}, mended at {short_revision(history.closed.revision)} ({history.closed.date[:10]})"
        )
    elif history.held:
        entities = counted(len(history.held), "entity", "entities")
        yield style.dim(
            f"    {since}; {entities} of {problem.collection} held for {age(history.opened.date)}: "
            f"{a_few(history.held)}"
        )
    else:
        yield style.dim(f"    {since}, for {age(history.opened.date)}")
