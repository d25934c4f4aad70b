"""Which pins an import is to keep, and where each lies in the log."""

from collections.abc import Iterable, Mapping, Sequence

from ...shared.errors import UsageError
from ...shared.format.model import Point, RevisionHead
from ...shared.log.chain import Log
from ...shared.state.points import Points
from ...shared.state.restore import head_ledger
from ..stores.base import Pin, Position


def wanted_pins(
    points: Points, log: Log, position: Position, pin: Sequence[str], unpin: Sequence[str]
) -> list[Pin]:
    """A pin that is asked for again keeps its commit, unless its source is unpinned in the same breath."""
    pins = {each.source: each for each in (position.intent or position).pins}
    for source in unpin:
        if not pins.pop(source, None):
            log.require_source(source)
    asked: dict[str, str] = {}
    for text in pin:
        source, _, name = text.partition("@")
        if not source or not name:
            raise UsageError(f"A pin is SOURCE@TAG, not `{text}`. `tagledger log` lists them.")
        if asked.setdefault(source, name) != name:
            raise UsageError(f"`{source}` can't be pinned to both {asked[source]} and {name}. Give one.")
        if source not in pins or pins[source].asked != name:
            log.require_source(source)
            revision = points.revisions[points.resolve(text)]
            pins[source] = Pin(source, name, revision.rereads or revision.revision, revision.commit)
    return [pins[source] for source in sorted(pins)]


def are_same(pins: Sequence[Pin], others: Sequence[Pin]) -> bool:
    def essence(listed: Sequence[Pin]) -> object:
        return [(pin.source, pin.asked, pin.revision, pin.commit) for pin in listed]

    return essence(pins) == essence(others)


def locate(pin: Pin, revisions: Mapping[Point, RevisionHead]) -> Point | None:
    """The last point at which the source stood at the pin. None once the log no longer has that state."""
    stands = {point: r for point, r in revisions.items() if r.source == pin.source and not r.aside}
    at_commit = [point for point, revision in stands.items() if revision.commit == pin.commit]
    named = [point for point in at_commit if pin.revision in (stands[point].revision, stands[point].rereads)]
    found = max(named or (at_commit if pin.commit else ()), default=None)
    if found and any(revision.folded for point, revision in stands.items() if point > found):
        return None
    return found


def describe(log: Log, pins: Iterable[Pin]) -> list[dict[str, str | None]]:
    """For `status`. `tag` says what has become of the pinned tag."""
    listed = list(pins)
    ledger = head_ledger(log) if listed else None
    revisions, tags = (dict(ledger.revisions()), ledger.tags()) if ledger else ({}, {})
    described: list[dict[str, str | None]] = []
    for pin in listed:
        now = tags.get(pin.source, {}).get(pin.revision)
        is_tag = pin.commit not in (None, pin.revision)
        fate = (
            None
            if not is_tag
            else "deleted"
            if now is None
            else "moved"
            if now[0] != pin.commit
            else "unchanged"
        )
        stood = (
            r.rereads or r.revision
            for r in reversed(revisions.values())
            if r.source == pin.source and not r.aside
        )
        kept_by = "log" if locate(pin, revisions) else "database"
        described.append(pin.as_json() | {"tag": fate, "newest": next(stood, None), "kept_by": kept_by})
    return described
