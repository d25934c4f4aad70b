"""Problems, open and mended, and the entities that one holds."""

from collections.abc import Callable
from typing import Any

from ....shared.errors import UsageError
from ....shared.queries.listings import paged
from ....shared.queries.problems import ProblemHistory
from .visit import Visit

_ORDERS: dict[str, Callable[[ProblemHistory], Any]] = {
    "place": lambda each: (each.problem.source, each.problem.file, each.problem.line or 0),
    "date": lambda each: each.opened.date,
    "held": lambda each: len(each.problem.ids if each.closed else each.held),
}
_IDS_A_PAGE = 200


def problems(visit: Visit) -> str:
    state = visit.choice("state", ("open", "mended", "all"), "open")
    window = visit.window(*_ORDERS)
    still_open = visit.outline.open_problems if state != "mended" else []
    words = visit.text.lower().split()
    found = [
        each
        for each in [*still_open, *(visit.index().mended if state != "open" else [])]
        if visit.source in ("", each.problem.source)
        and visit.collection in ("", each.problem.collection)
        and all(word in " ".join([str(each.problem), *each.problem.ids]).lower() for word in words)
    ]
    found.sort(key=_ORDERS[window.sort], reverse=window.descending)
    return visit.render("problems", listing=paged(found, window), window=window)


def problem(visit: Visit) -> str:
    """A key can open again after it was mended, so the address also says where it opened."""
    wanted = visit.need("key"), visit.get("since")

    def among(histories: list[ProblemHistory]) -> ProblemHistory | None:
        return next((each for each in histories if (each.problem.key, each.opened.revision) == wanted), None)

    found = among(visit.outline.open_problems) or among(visit.index().mended)
    if found is None:
        raise UsageError("The log has no such problem. Look for it in the list of problems.")
    window = visit.window(size=_IDS_A_PAGE)
    ids = found.problem.ids if found.closed else found.held
    return visit.render("problem", history=found, listing=paged(ids, window), window=window)
