"""The log's overview as `report --json` prints it."""

from typing import Any

from ...shared.format.model import Change, RevisionHead, short_revision, totals
from ...shared.queries.diff import Difference
from ...shared.queries.outline import entity_counts
from ...shared.queries.overview import Overview
from .fields import MOST_FIELDS, shown_field

MOST_PROBLEMS = 500


def entities_at_end(overview: Overview) -> dict[str, int]:
    return (
        dict(entity_counts(overview.all_so_far))
        if overview.range
        else overview.outline.status.trailer.entities
    )


def report_data(overview: Overview) -> dict[str, Any]:
    status, open_problems = overview.outline.status, overview.outline.open_problems
    between = overview.range
    return {
        "log": status.name or "",
        "runs": status.run,
        "created": status.created,
        "entities": entities_at_end(overview),
        "held": status.held,
        "revisions": [_revision(release.head) for release in overview.releases],
        "open": len(open_problems),
        "problems": [
            {
                "severity": history.problem.severity,
                "source": history.problem.source,
                "spot": history.problem.spot,
                "cause": history.problem.text,
                "since": f"{short_revision(history.opened.revision)} ({history.opened.date[:10]})",
                "held": len(history.held),
            }
            for history in open_problems[:MOST_PROBLEMS]
        ],
        "changes": [_change(*pair) for excerpt in overview.excerpts for pair in excerpt.changes],
        "left_out": overview.left_out,
        "range": between and {"from": between.first, "to": between.second, "collections": between.net},
    }


def _revision(revision: RevisionHead) -> dict[str, Any]:
    return {
        "label": revision.label,
        "date": revision.date[:10],
        "growth": revision.growth,
        **totals(revision.counts),
    }


def _change(change: Change, difference: Difference) -> dict[str, Any]:
    deltas = difference.fields()
    shown = map(shown_field, deltas[:MOST_FIELDS])
    fields = [[name, old and old.short, new and new.short] for name, old, new in shown]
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
