"""The report: an overview as one page."""

from collections.abc import Mapping

from ...shared.queries.overview import Overview
from ...shared.queries.timeline import timeline
from .charts import Charts
from .data import MOST_PROBLEMS, entities_at_end
from .rendering import Site, render


def report_page(overview: Overview, addresses: Mapping[str, object]) -> bytes:
    return render(
        "report",
        Site(overview.outline, addresses, served=False),
        overview=overview,
        releases=overview.releases,
        entities=entities_at_end(overview),
        charts=Charts(timeline(overview.releases, overview.all_so_far)),
        problems=overview.outline.open_problems[:MOST_PROBLEMS],
    ).encode()
