"""`--summary` and `--metrics`: telling other systems how a run went."""

import os
import re
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from ...shared.errors import TagledgerError
from ...shared.format.model import OPS
from ...shared.log.chain import Log
from ...shared.queries.problems import problem_histories
from ...shared.records.fields import is_mapping
from ..options import Location
from ..output.messages import say
from ..output.terminal import json_bytes

_TIMEOUT_SECONDS = 10
_MOST_PROBLEMS = 1000
_LAST_SUCCESS = "tagledger_last_success_timestamp_seconds"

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
        "log": (location and location.name) or "default",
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
            # A webhook's path is its secret, so only the host is named.
            place = re.sub(r"//(.*@)?([^/?]*).*", r"//\2", target or "") if _is_url(target or "") else target
            cause = getattr(error, "reason", None) or getattr(error, "strerror", None) or type(error).__name__
            say(f"Can't send the {what} to {place}: {cause}. Check --{what}.", "warning")


def _add_state(summary: Summary, location: Location, db: str | None, *, list_problems: bool) -> None:
    log = Log(location.storage)
    if log.head is None:
        return
    header, trailer = log.head.header, log.head.trailer
    summary["log"] = header.log
    summary["head"] = {
        "run": log.runs,
        "created": header.created,
        "open": trailer.open,
        "held": sum(trailer.held.values()),
    }
    if list_problems and trailer.open:
        summary["problems"] = [history.as_json() for history in problem_histories(log)[:_MOST_PROBLEMS]]
    if "import" in summary:
        summary["pending_runs"] = summary["import"]["pending_runs"]
    elif db and summary["exit_code"] == 4:  # After other failures the database may not answer.
        from ...importer.checks import store_status

        summary["pending_runs"] = store_status(log, db).pending_runs


def _is_url(target: str) -> bool:
    return target.startswith(("http://", "https://"))


def _post(url: str, headers: dict[str, str], data: bytes) -> None:
    parts = urlsplit(url)
    user_info, _, host = parts.netloc.rpartition("@")
    request = Request(parts._replace(netloc=host).geturl(), data, headers)
    if user_info:
        request.add_unredirected_header(
            "Authorization", f"Basic {b64encode(unquote(user_info).encode()).decode()}"
        )
    urlopen(request, timeout=_TIMEOUT_SECONDS).close()


def _send_summary(target: str, summary: Summary) -> None:
    data = json_bytes(summary) + b"\n"
    if _is_url(target):
        _post(target, {"Content-Type": "application/json"}, data)
    elif os.path.exists(target) and not os.path.isfile(target):  # /dev/stdout can't be replaced.
        Path(target).write_bytes(data)
    else:
        draft = Path(f"{target}.{os.getpid()}.tmp")
        draft.write_bytes(data)
        draft.replace(target)


def _send_metrics(target: str, summary: Summary) -> None:
    from prometheus_client import CollectorRegistry, Gauge, exposition, write_to_textfile

    registry = CollectorRegistry()
    labels = {"log": summary["log"], "command": summary["command"]}
    succeeded = summary["exit_code"] in (0, 5)
    # A push leaves alone the metrics that it doesn't name; a file has to carry the old value over.
    last_success = time.time() if succeeded else None if _is_url(target) else _earlier_success(target)
    for name, description, value in _samples(summary, last_success):
        if value is not None:
            split: dict[str, Any] = value if is_mapping(value) else {"": value}
            gauge = Gauge(name, description, [*labels, *([] if "" in split else ["kind"])], registry=registry)
            for kind, number in split.items():
                gauge.labels(*labels.values(), *([kind] if kind else [])).set(number)
    if _is_url(target):
        cast(Any, exposition).pushadd_to_gateway(target, "tagledger", registry, labels, handler=_pusher)
    else:
        write_to_textfile(target, registry)


def _pusher(url: str, method: str, timeout: float | None, headers: Any, data: bytes) -> Callable[[], None]:
    return lambda: _post(url, dict(headers), data)


def _earlier_success(path: str) -> float | None:
    from prometheus_client.parser import text_string_to_metric_families

    with suppress(OSError, ValueError):
        for family in text_string_to_metric_families(Path(path).read_text()):
            if family.name == _LAST_SUCCESS and family.samples:
                return family.samples[0].value
    return None


def _samples(summary: Summary, last_success: float | None) -> list[tuple[str, str, Any]]:
    head, extracted, imported = summary["head"], summary.get("extract"), summary.get("import")
    return [
        (_LAST_SUCCESS, "When a run last finished its work.", last_success),
        ("tagledger_last_run_timestamp_seconds", "When a run last ended.", time.time()),
        ("tagledger_exit_code", "The last run's exit code.", summary["exit_code"]),
        ("tagledger_duration_seconds", "How long the last run took.", summary["seconds"]),
        ("tagledger_head_run", "The newest changelog's number.", head and head["run"]),
        (
            "tagledger_head_timestamp_seconds",
            "When the newest changelog was made.",
            head and datetime.fromisoformat(head["created"]).timestamp(),
        ),
        (
            "tagledger_open_problems",
            "Open problems.",
            head and {kind: head["open"].get(kind, 0) for kind in ("error", "warning")},
        ),
        ("tagledger_held_entities", "Entities kept at their last good value.", head and head["held"]),
        (
            "tagledger_changes",
            "Changes that the last extract recorded.",
            extracted and {op: extracted[op] for op in OPS},
        ),
        (
            "tagledger_failed_sources",
            "Sources that the last extract couldn't read.",
            extracted and len(extracted["failed"]),
        ),
        (
            "tagledger_documents",
            "Documents that the last import changed.",
            imported and {kind: imported[kind] for kind in ("written", "removed")},
        ),
        ("tagledger_store_run", "The run that the database holds.", imported and imported["position"]["run"]),
        ("tagledger_pending_runs", "Runs that the database lacks.", summary["pending_runs"]),
    ]
