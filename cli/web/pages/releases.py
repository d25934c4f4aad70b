"""The overview, and lists of releases. Neither waits for the index."""

from collections.abc import Callable
from typing import Any

from ....shared.queries.listings import paged
from ....shared.queries.outline import Release, by_date
from ....shared.queries.timeline import timeline
from ..charts import Charts
from .visit import Visit

_NEWEST = 8
_ORDERS: dict[str, Callable[[Release], Any]] = {
    "date": by_date,
    "changes": lambda release: (release.size, by_date(release)),
    "recorded": lambda release: release.point,
}


def matches(release: Release, text: str) -> bool:
    head = release.head
    said = " ".join([f"{head.source}@{head.revision}", head.date, *head.actions]).lower()
    return all(word in said or (head.commit or "").startswith(word) for word in text.lower().split())


def overview(visit: Visit) -> str:
    every = visit.outline.releases
    return visit.render(
        "overview",
        releases=every,
        entities=visit.outline.status.trailer.entities,
        charts=Charts(timeline(every, every)),
        newest=sorted(every, key=by_date, reverse=True)[:_NEWEST],
    )


def releases(visit: Visit) -> str:
    window = visit.window("-date", "changes", "recorded")
    every = visit.outline.sources[visit.source] if visit.source else visit.outline.releases
    found = [
        release
        for release in every
        if (not visit.collection or visit.collection in release.head.counts)
        and (not visit.text or matches(release, visit.text))
    ]
    found.sort(key=_ORDERS[window.sort], reverse=window.descending)
    charts = Charts(timeline(every)) if visit.source else None
    return visit.render("releases", listing=paged(found, window), window=window, charts=charts)
