"""`wait`."""

from typing import Annotated

import typer

from ..options import Database, Json, LogFormat, database_url
from ..output.durations import parse_duration
from ..output.terminal import print_json, print_lines


def wait_command(
    db: Database = None,
    sources: Annotated[
        list[str] | None,
        typer.Option("--source", metavar="NAME[@TAG]", help="Also wait for this source, or this tag of it."),
    ] = None,
    log: Annotated[str | None, typer.Option(metavar="NAME", help="Count only this log's imports.")] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Such as 90 or 10m. Default: for ever.")
    ] = None,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Block until the database holds the data. Needs no changelog folder.

    \b
    Examples:
      tagledger wait --db mongodb://localhost/catalogue --timeout 10m
      tagledger wait --source mime-db@v1.54.0
    """
    from ...importer.waiting import wait_for_import

    seconds = None if timeout is None else parse_duration(timeout, "--timeout")
    positions = wait_for_import(database_url(db), *sources or [], log=log, timeout=seconds)
    if json:
        print_json({"positions": [position.as_json() for position in positions]})
    else:
        print_lines(
            f"Ready: the log `{position.log}` is imported up to run {position.run}." for position in positions
        )
    return 0
