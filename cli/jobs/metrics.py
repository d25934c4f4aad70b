"""A run's summary as Prometheus metrics, in a textfile or a Pushgateway."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from prometheus_client import CollectorRegistry, Metric, exposition, write_to_textfile
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from ...shared.format.model import OPS
from ...shared.records.fields import is_mapping
from .posting import is_url, post

_LOCK_SECONDS = 5

Summary = dict[str, Any]
Labels = dict[str, str]


@dataclass(eq=False)
class _Collector:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def send_metrics(target: str, summary: Summary) -> None:
    """A run that couldn't tell its log or its database leaves that label out, rather than guess."""
    group = {key: summary[key] for key in ("log", "command", "database") if summary[key]}
    families = list(_families(summary, group))
    if is_url(target):
        cast("Any", exposition).pushadd_to_gateway(
            target, "tagledger", _registry(families), group, handler=_pusher
        )
    else:
        _update_textfile(target, families, group)


def _families(summary: Summary, group: Labels) -> Iterator[Metric]:
    # A success under an incomplete name would never be followed by another, and look stale for ever.
    succeeded = summary["exit_code"] in (0, 5) and "log" in group
    for name, description, value in _samples(summary, time.time() if succeeded else None):
        if value is not None:
            family = GaugeMetricFamily(name, description)
            split: dict[str, Any] = value if is_mapping(value) else {"": value}
            for kind, number in split.items():
                family.add_sample(name, group | ({"kind": kind} if kind else {}), number)
            yield family


def _registry(families: list[Metric]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Collector(families))
    return registry


def _pusher(url: str, method: str, timeout: float | None, headers: Any, data: bytes) -> Callable[[], None]:
    return lambda: post(url, dict(headers), data)


def _update_textfile(path: str, families: list[Metric], group: Labels) -> None:
    """As a push does, it replaces only its own group's metrics of these names. So runs can share the file."""
    from filelock import FileLock

    merged = {family.name: family for family in families}
    replaced = set(merged)
    with ExitStack() as stack:
        with suppress(OSError):  # Without the lock, a sample may be lost until its next run.
            stack.enter_context(FileLock(f"{path}.lock", timeout=_LOCK_SECONDS))
        with suppress(OSError, ValueError):
            for old in text_string_to_metric_families(Path(path).read_text()):
                for sample in old.samples:
                    owner = {key: value for key, value in sample.labels.items() if key != "kind"}
                    if owner != group or old.name not in replaced:
                        family = merged.setdefault(old.name, GaugeMetricFamily(old.name, old.documentation))
                        family.samples.append(sample)
        write_to_textfile(path, _registry(list(merged.values())))


def _samples(summary: Summary, last_success: float | None) -> list[tuple[str, str, Any]]:
    head, extracted, imported = summary["head"], summary.get("extract"), summary.get("import")
    return [
        ("tagledger_last_success_timestamp_seconds", "When a run last finished its work.", last_success),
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
            "tagledger_left_out_tags",
            "Tags that are newer than the state, and left out.",
            head and head["left_out"],
        ),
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
        (
            "tagledger_pinned_sources",
            "Sources that the database holds at a tag.",
            imported and len(imported["pins"]),
        ),
        ("tagledger_pending_runs", "Runs that the database lacks.", summary["pending_runs"]),
    ]
