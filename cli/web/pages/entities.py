"""A collection at a point, one entity, and search."""

import re

from ....shared.errors import UsageError
from ....shared.queries import listings
from ....shared.queries.history import as_versions, blame_of
from ....shared.queries.listings import MOST_SORTED_BY_FIELD, paged
from ....shared.queries.outline import by_date, entity_counts
from ..fields import table_of
from .releases import matches
from .visit import Visit

_VERSIONS_A_PAGE = 20
_MOST_RELEASES_FOUND = 5


def _is_sortable(field: str) -> bool:
    """SQLite's paths have no escapes."""
    return not re.search(r'["\\\x00-\x1f]', field)


def collection(visit: Visit) -> str:
    name = visit.need("collection")
    try:
        cut = visit.outline.cut(visit.get("at") or None)
    except UsageError as error:
        return visit.render("collection", listing=None, mistake=str(error))
    size = entity_counts(visit.outline.within(cut))[name]
    by_fields = bool(visit.text) or size <= MOST_SORTED_BY_FIELD
    asked = visit.get("sort").removeprefix("-")
    field = asked[1:] if asked.startswith(".") and by_fields and _is_sortable(asked) else ""
    window = visit.window("id", "name", "recorded", *([asked] if field else []))
    listing = listings.entities(visit.index(), name, cut, size, visit.text, window)
    columns, records = table_of(listing.items, field)
    return visit.render(
        "collection",
        mistake="",
        listing=listing,
        window=window,
        columns=columns,
        sortable=[*filter(_is_sortable, columns)] if by_fields else [],
        records=records,
    )


def entity(visit: Visit) -> str:
    name, entity_id, at = visit.need("collection"), visit.need("id"), visit.get("at")
    versions = as_versions(listings.changes_to(visit.index(), name, entity_id, visit.outline.cut(at or None)))
    if not versions:
        when = f"by `{at}`" if at else "so far"
        raise UsageError(f"`{name}` has had no id `{entity_id}` {when}. Try the search, or a later point.")
    window = visit.window(size=_VERSIONS_A_PAGE)
    problems = visit.outline.open_problems
    return visit.render(
        "entity",
        last=versions[-1],
        blamed=blame_of(versions),
        listing=paged(versions[::-1], window),
        window=window,
        holding=[each for each in problems if each.problem.collection == name and entity_id in each.held],
    )


def search(visit: Visit) -> str:
    outline, window = visit.outline, visit.window()
    if not visit.text:
        return visit.render("search", listing=None)
    collections = [visit.collection] if visit.collection else outline.collections
    releases = sorted(
        (each for each in outline.releases if matches(each, visit.text)), key=by_date, reverse=True
    )
    return visit.render(
        "search",
        listing=listings.search(visit.index(), collections, outline.head, visit.text, window),
        window=window,
        releases=releases[:_MOST_RELEASES_FOUND],
        release_count=len(releases),
    )
