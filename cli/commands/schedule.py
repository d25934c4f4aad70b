"""`schedule`: repeated runs on a machine without Kubernetes."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

import typer

from ...shared.errors import UsageError
from ...shared.text import did_you_mean
from ..options import LogFormat
from ..output.durations import parse_duration
from ..output.messages import Modes
from ..scheduling.runner import Runner
from .table import build

_SCHEDULABLE = ("extract", "import", "sync")


def schedule_command(
    words: Annotated[
        list[str], typer.Argument(metavar="COMMAND [ITS OPTIONS]", help="extract, import or sync.")
    ],
    cron: Annotated[str | None, typer.Option(metavar="LINE", help="A cron line, as in a CronJob.")] = None,
    every: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Such as 15m. The first run starts at once.")
    ] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="For --cron.")] = "UTC",
    max_runs: Annotated[int | None, typer.Option(ge=1, metavar="N", help="Stop after N runs.")] = None,
    log_format: LogFormat = "text",
) -> int:
    """Run extract, import or sync again and again, each time as a child process.

    \b
    Examples:
      tagledger schedule sync --every 15m --db mongodb://localhost/catalogue
      tagledger schedule extract --cron '0 9 * * 1' --timezone Europe/Berlin
    """
    if words[0] not in _SCHEDULABLE:
        raise UsageError("Name the command to schedule first: extract, import or sync.")
    if (cron is None) == (every is None):
        raise UsageError("Give either --cron or --every.")
    # A mistyped option shows now, and not at three in the morning.
    build(words[0]).commands[words[0]].make_context(words[0], words[1:])
    Modes.json_messages = log_format == "json"
    zone = _zone(timezone)
    if cron and cron.startswith("@every "):
        cron, every = None, cron.removeprefix("@every ")
    if cron is not None:
        from ..scheduling.cron import CronTrigger

        job = {"trigger": CronTrigger(cron, zone)}
    elif seconds := parse_duration(every or "", "--every"):
        job = {"trigger": "interval", "seconds": seconds, "next_run_time": datetime.now(zone)}
    else:
        raise UsageError("--every takes a duration above zero.")
    Runner(words, max_runs).serve(zone, job)
    return 0


def _zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(f"`{name}` is no time zone.{did_you_mean(name, available_timezones())}") from None
