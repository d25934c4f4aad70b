"""Whether the data that an application waits for has arrived, judged from the database alone."""

from collections.abc import Sequence

from ...shared.format.model import short_revision
from ...shared.state.summary import Arrival, OpenError
from ...shared.text import a_few, counted
from ..stores.base import Position, RevisionRow, Store
from .inventory import describe, take_inventory


def obstacle(store: Store, positions: list[Position], wanted: Sequence[str]) -> str | None:
    """Why these finished imports don't do yet. Each of `wanted` is `NAME` or `NAME@TAG`."""
    if not positions:
        return f"{store.label} has no finished import. Check the importer."
    if not wanted and (errors := _errors_of_empty_logs(positions)):
        return f"No data has arrived in {store.label}: {_quoted(errors)}"
    suppliers: dict[str, Position] = {}
    for name in wanted:
        source, _, revision = name.partition("@")
        reason = f"{store.label} has no finished import of {name}. {_advice(positions, source)}"
        for position in positions:
            if rows := _rows(store, position, source, revision):
                if (why := _kept_back(store, position, source, revision, rows)) is None:
                    suppliers[position.log] = position
                    break
                reason = f"The data of {name} has not arrived in {store.label}: {why}"
        else:
            return reason
    return next(filter(None, (_loss(store, position) for position in suppliers.values() or positions)), None)


def _advice(positions: list[Position], source: str) -> str:
    if pin := next((pin for position in positions for pin in position.pins if pin.source == source), None):
        return f"It pins {source} at {short_revision(pin.revision)}, until an import with --pin or --unpin."
    stands = {
        name: f"{name}@{short_revision(arrival.revision)}"
        for position in positions
        for name, arrival in (position.summary.sources.items() if position.summary else ())
    }
    has = stands.get(source) or a_few(stands.values())
    return f"It stands at {has}. Check the name, and the importer." if has else "Check the importer."


def _loss(store: Store, position: Position) -> str | None:
    missing = take_inventory(store, position, position.tallies).missing
    lost = describe({name: count for name, count in missing.items() if count > 0})
    return f"In {store.label}, {lost[0]}. The next import repairs that." if lost else None


def _rows(store: Store, position: Position, source: str, revision: str) -> list[RevisionRow]:
    """Those of the finished import, in order."""
    end = position.point.number
    return sorted(
        row for row in store.revision_rows(position.log, source, revision or None) if row.point <= end
    )


def _errors_of_empty_logs(positions: list[Position]) -> list[OpenError]:
    summaries = [position.summary for position in positions]
    if all(summary and not any(summary.entities.values()) for summary in summaries):
        return [error for summary in summaries if summary for error in summary.errors.values()]
    return []


def _kept_back(
    store: Store, position: Position, source: str, revision: str, rows: list[RevisionRow]
) -> str | None:
    summary = position.summary
    if summary is None:  # Release 1.0.0 kept none, and the next import adds it.
        return None
    if (arrival := summary.sources.get(source)) is None:
        return "the source was pruned from the log."
    errors = [error for error in summary.errors.values() if error.source == source]
    if revision:
        if own := [error for error in errors if error.unread and error.tag == revision]:
            return _quoted(own)
        recorded = [row for row in rows if row.aside in (None, "late")]
        if (
            not recorded
            or rows[-1].aside == "deleted"
            or _went_back(store, position, source, arrival, recorded)
        ):
            return f"it was deleted or excluded, and the source stands at {arrival.revision}."
        arrived = arrival.whole_at >= _first_point(recorded)
    else:
        arrived = arrival.begun
    return None if arrived or not (errors or summary.abridged) else _quoted(errors)


def _went_back(
    store: Store, position: Position, source: str, arrival: Arrival, wanted: list[RevisionRow]
) -> bool:
    """Whether the source stands at a revision that it had passed before it reached the wanted one."""
    reached = [row.point for row in wanted if row.aside is None]
    if not reached or arrival.commit in (None, wanted[-1].commit):
        return False
    earlier = _rows(store, position, source, arrival.revision)
    return any(row.commit == arrival.commit and row.point < reached[0] for row in earlier)


def _first_point(recorded: list[RevisionRow]) -> int:
    """From where on a whole revision brings the tag's data, as it stands since it last moved."""
    first = next(row for row in recorded if row.commit == recorded[-1].commit)
    # A tag that came late is older than the state, so any whole revision is newer.
    return 1 if first.aside == "late" else first.point


def _quoted(errors: list[OpenError]) -> str:
    if not errors:
        return "errors keep it back. Run `tagledger problems`."
    first = max(errors, key=lambda error: (error.unread, not error.tag))
    more = f" (and {counted(len(errors) - 1, 'more error')})" if errors[1:] else ""
    return f"{first.text.rstrip('.')}{more}. Mend that upstream or in the config."
