"""Turns the overview of a log into the result of `tagledger report`: one HTML page, or its data as JSON."""

from collections.abc import Mapping
from typing import Any

from ...shared.format.model import Change, RevisionHeader, short_revision, sum_counts
from ...shared.queries.diff import Difference
from ...shared.queries.outline import count_entities
from ...shared.queries.overview import Overview, build_timeline
from .fields import MAX_FIELDS, format_field

_MAX_PROBLEMS = 500


def _count_entities(overview: Overview) -> dict[str, int]:
    """Return each collection's number of entities at the end of the report's range, or else at the head.

    `releases_so_far` are all the revisions from the start of the log to the end of the range.
    """
    if overview.range:
        return dict(count_entities(overview.releases_so_far))
    return overview.outline.status.trailer.entities


def render_report(overview: Overview, source_urls: Mapping[str, object]) -> bytes:
    """Return the report as a self-contained HTML page. `source_urls` are the config's URLs, by source."""
    # These are imported here, so that a report as JSON doesn't load Jinja.
    from .charts import Charts
    from .rendering import Site, render

    return render(
        "report",
        Site(overview.outline, source_urls, is_served=False),
        overview=overview,
        releases=overview.releases,
        entities=_count_entities(overview),
        charts=Charts(build_timeline(overview.releases, overview.releases_so_far)),
        problems=overview.outline.open_problems[:_MAX_PROBLEMS],
    ).encode()


def report_to_json(overview: Overview) -> dict[str, Any]:
    """Return the report's data, as `report --json` prints it."""
    status, open_problems = overview.outline.status, overview.outline.open_problems
    span = overview.range
    return {
        "log": status.name or "",
        "runs": status.run,
        "created": status.created,
        "entities": _count_entities(overview),
        "held": status.held,
        "revisions": [_revision_to_json(release.head) for release in overview.releases],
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
            for history in open_problems[:_MAX_PROBLEMS]
        ],
        "changes": [_change_to_json(*pair) for excerpt in overview.excerpts for pair in excerpt.changes],
        "left_out": overview.omitted_changes,
        "range": {"from": span.first, "to": span.second, "collections": span.net} if span else None,
    }


def _revision_to_json(revision: RevisionHeader) -> dict[str, Any]:
    """Return a revision with its counts by operation. `growth` is inserts less removals, by collection."""
    return {
        "label": revision.label,
        "date": revision.date[:10],
        "growth": revision.growth,
        **sum_counts(revision.counts),
    }


def _change_to_json(change: Change, difference: Difference) -> dict[str, Any]:
    """Return a change with its first fields, each as `[name, old, new]`. `more` counts the other fields."""
    deltas = difference.fields()
    shown = map(format_field, deltas[:MAX_FIELDS])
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
