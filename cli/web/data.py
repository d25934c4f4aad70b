"""What the report shows. Its size is bounded, however long the log is."""

from collections import deque
from typing import Any

from msgspec import UNSET

from ...shared.format.model import Change, short_revision
from ...shared.log.chain import Log
from ...shared.log.fold import Folded
from ...shared.queries.diff import Difference, between
from ...shared.queries.problems import cases
from ..output.render import pair_text, totals, value_text

_MOST_PROBLEMS = 500
_MOST_FIELDS = 40


def report_data(log: Log, recent: int) -> dict[str, Any]:
    state: Folded = {}
    newest: deque[tuple[Change | None, Change]] = deque(maxlen=recent)
    revisions: list[dict[str, Any]] = []
    for section in log.sections():
        revision = section.revision
        for change in section.changes():
            key = (change.collection, change.id)
            newest.append((state.pop(key, None), change))
            if change.op != "remove":
                state[key] = change
        growth = {
            name: counts.get("insert", 0) - counts.get("remove", 0)
            for name, counts in revision.counts.items()
        }
        revisions.append(
            {"label": revision.label, "date": revision.date[:10], "growth": growth, **totals(revision.counts)}
        )
    head = log.head
    open_cases = cases(log) if head and head.trailer.open else []
    return {
        "log": head.header.log if head else "",
        "runs": log.runs,
        "created": head and head.header.created,
        "entities": head.trailer.entities if head else {},
        "held": sum(head.trailer.held.values()) if head else 0,
        "revisions": revisions,
        "open": len(open_cases),
        "problems": [
            {
                "severity": case.problem.severity,
                "source": case.problem.source,
                "spot": case.problem.spot,
                "cause": case.problem.cause,
                "since": f"{short_revision(case.opened.revision)} ({case.opened.date[:10]})",
                "held": len(case.held),
            }
            for case in open_cases[:_MOST_PROBLEMS]
        ],
        "changes": [
            _change(change, found)
            for before, change in reversed(newest)
            if (found := between(before, change))
        ],
    }


def _change(change: Change, difference: Difference) -> dict[str, Any]:
    deltas = difference.fields()
    fields: list[list[str | None]] = []
    for delta in deltas[:_MOST_FIELDS]:
        if delta.old is UNSET or delta.new is UNSET:
            texts = [
                None if value is UNSET else value_text(value, full=False) for value in (delta.old, delta.new)
            ]
        else:
            texts = pair_text(delta.old, delta.new, full=False)
        fields.append([delta.field, *texts])
    return {
        "op": change.op,
        "collection": change.collection,
        "id": change.id,
        "revision": change.revision.label,
        "date": change.revision.date[:10],
        "file": difference.latest.file,
        "action": change.action,
        "fields": fields,
        "more": len(deltas) - len(fields),
    }
