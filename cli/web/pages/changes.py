"""What one release or run changed, and what differs between two points."""

from ....shared.errors import UsageError
from ....shared.format.model import OPS
from ....shared.queries.comparison import Comparison, Narrowing
from ....shared.queries.outline import Cut
from .visit import Visit


def _differences(visit: Visit, first: Cut, second: Cut) -> dict[str, object]:
    window = visit.window("id", "recorded")
    only = Narrowing(visit.collection, visit.source, visit.choice("op", OPS), visit.text)
    comparison = Comparison(visit.index(), first, second)
    tally = comparison.tally(visit.source)
    return {"tally": tally, "listing": comparison.page(tally, only, window), "window": window}


def release(visit: Visit) -> str:
    outline = visit.outline
    start, end = outline.span(visit.get("at") or "head")
    releases = outline.within(end, start)
    heads = [each.head for each in releases]
    problems = [*outline.open_problems, *visit.index().mended]
    one = releases[0] if len(releases) == 1 else None
    siblings = [each for each in outline.sources[one.head.source] if each.name] if one else []
    return visit.render(
        "release",
        run=end.end.run,
        releases=releases,
        release=one,
        earlier=next((each for each in reversed(siblings) if each.point < end.end), None),
        later=next((each for each in siblings if each.point > end.end), None),
        opened=[each for each in problems if one and each.opened in heads],
        mended=[each for each in problems if one and each.closed in heads],
        **_differences(visit, start, end),
    )


def compare(visit: Visit) -> str:
    first, second = visit.get("from"), visit.get("to") or "head"
    if not first:
        return visit.render("compare", listing=None, mistake="")
    try:
        cuts = visit.outline.cut(first), visit.outline.cut(second)
    except UsageError as error:
        return visit.render("compare", listing=None, mistake=str(error))
    return visit.render("compare", mistake="", **_differences(visit, *cuts))
