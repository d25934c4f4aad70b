"""The log's overview as the report's script takes it."""

from typing import Any

from msgspec import UNSET

from ...shared.format.model import Change, RevisionHead, short_revision, totals
from ...shared.queries.diff import Difference
from ...shared.queries.overview import Overview
from ..output.render import pair_text, value_text

_MOST_PROBLEMS = 500
_MOST_FIELDS = 40


def report_data(overview: Overview) -> dict[str, Any]:
    status = overview.status
    return {
        "log": status.name or "",
        "runs": status.run,
        "created": status.created,
        "entities": status.trailer.entities,
        "held": status.held,
        "revisions": [*map(_revision, overview.revisions)],
        "open": len(overview.open_problems),
        "problems": [
            {
                "severity": history.problem.severity,
                "source": history.problem.source,
                "spot": history.problem.spot,
                "cause": history.problem.text,
                "since": f"{short_revision(history.opened.revision)} ({history.opened.date[:10]})",
                "held": len(history.held),
            }
            for history in overview.open_problems[:_MOST_PROBLEMS]
        ],
        "changes": [_change(*pair) for pair in overview.changes],
    }


def _revision(revision: RevisionHead) -> dict[str, Any]:
    growth = {
        name: counts.get("insert", 0) - counts.get("remove", 0) for name, counts in revision.counts.items()
    }
    return {"label": revision.label, "date": revision.date[:10], "growth": growth, **totals(revision.counts)}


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
