"""The command `wait`, which blocks until a database holds the data that an application needs."""

from typing import Annotated

from typer import Option

from .. import options
from ..output.terminal import print_json, print_lines


def wait_command(
    db: options.Database = None,
    sources: Annotated[
        list[str] | None,
        Option("--source", metavar="NAME[@TAG]", help="Also wait for this source, or this tag of it."),
    ] = None,
    log: Annotated[str | None, Option(metavar="NAME", help="Count only this log's imports.")] = None,
    timeout: Annotated[
        str | None, Option(metavar="DURATION", help="Such as 90 or 10m. Default: for ever.")
    ] = None,
    json: options.Json = False,
    log_format: options.LogFormat = "text",
) -> int:
    """Block until the database holds the data. Needs no changelog folder.

    \b
    Examples:
      tagledger wait --db mongodb://localhost/catalogue --timeout 10m
      tagledger wait --source mime-db@v1.54.0
    """
    from ...importer.waiting import wait_for_import

    seconds = None if timeout is None else options.parse_duration(timeout, "--timeout")
    positions = wait_for_import(options.resolve_database_url(db), *(sources or []), log=log, timeout=seconds)
    if json:
        print_json({"positions": [position.as_json() for position in positions]})
    else:
        for position in positions:
            print_lines([f"Ready: the log `{position.log}` is imported up to run {position.run}."])
    return 0
