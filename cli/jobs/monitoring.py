"""`--summary` and `--metrics`: telling other systems how a run went."""

import os
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any

from ...importer.stores.connect import database_name
from ...shared.errors import TagledgerError
from ...shared.log.chain import Log
from ...shared.queries.problems import problem_histories
from ...shared.queries.status import log_status
from ..options import Location
from ..output.messages import say
from ..output.terminal import json_bytes
from .posting import is_url, post, shown

_MOST_PROBLEMS = 1000

Summary = dict[str, Any]


def account(
    summary: Summary,
    location: Location | None,
    db: str | None,
    summary_to: str | None,
    metrics_to: str | None,
) -> None:
    """Monitoring that fails is no reason to fail, and so repeat, a run that did its work."""
    summary |= {
        "log": location and location.name,
        "database": db and database_name(db),
        "head": None,
        "pending_runs": None,
        "problems": [],
    }
    with suppress(TagledgerError, OSError):
        if location:
            _add_state(summary, location, db, list_problems=bool(summary_to))
    for what, target, send in (
        ("summary", summary_to, _send_summary),
        ("metrics", metrics_to, _send_metrics),
    ):
        try:
            if target:
                send(target, summary)
        except (OSError, ValueError, HTTPException) as error:
            cause = getattr(error, "reason", None) or getattr(error, "strerror", None) or type(error).__name__
            say(f"Can't send the {what} to {shown(target or '')}: {cause}. Check --{what}.", "warning")


def _add_state(summary: Summary, location: Location, db: str | None, *, list_problems: bool) -> None:
    log = Log(location.storage)
    if log.head is None:
        return
    summary["log"] = log.head.header.log
    status = log_status(log)
    trailer = status.trailer
    summary["head"] = {
        "run": status.run,
        "created": status.created,
        "open": trailer.open,
        "held": status.held,
        "left_out": sum(map(len, status.left_out.values())),
    }
    if list_problems and trailer.open:
        summary["problems"] = [history.as_json() for history in problem_histories(log)[:_MOST_PROBLEMS]]
    if "import" in summary:
        summary["pending_runs"] = summary["import"]["pending_runs"]
    elif db and summary["exit_code"] == 4:  # After other failures the database may not answer.
        from ...importer.checks import store_status

        summary["pending_runs"] = store_status(log, db).pending_runs


def _send_summary(target: str, summary: Summary) -> None:
    data = json_bytes(summary) + b"\n"
    if is_url(target):
        post(target, {"Content-Type": "application/json"}, data)
    elif os.path.exists(target) and not os.path.isfile(target):  # /dev/stdout can't be replaced.
        Path(target).write_bytes(data)
    else:
        draft = Path(f"{target}.{os.getpid()}.tmp")
        draft.write_bytes(data)
        draft.replace(target)


def _send_metrics(target: str, summary: Summary) -> None:
    from .metrics import send_metrics

    send_metrics(target, summary)
