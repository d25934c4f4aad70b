"""Which pins an import is to keep, and where each lies in the log."""

from collections.abc import Mapping, Sequence

from ...shared.errors import UsageError
from ...shared.format.model import Point, RevisionHeader
from ...shared.log.chain import Log
from ...shared.state.points import PointResolver
from ...shared.state.restore import read_head_ledger
from ..bookkeeping.position import Pin, Position


def wanted_pins(
    points: PointResolver, log: Log, position: Position, pin: Sequence[str], unpin: Sequence[str]
) -> list[Pin]:
    """Return the database's pins with the values of --pin and --unpin applied, in the order of their sources.

    A pin that is asked for again keeps its commit even if the tag has moved, unless its source is also
    unpinned.
    """
    # If an import didn't finish, its intent has the pins that it was applying.
    pins = {existing.source: existing for existing in (position.recovery.intent or position).pins}
    for source in unpin:
        if not pins.pop(source, None):  # Unpinning is an error only if the log has no such source either.
            log.require_source(source)
    requested: dict[str, str] = {}
    for text in pin:
        source, _, name = text.partition("@")
        if not source or not name:
            raise UsageError(f"A pin is SOURCE@TAG, not `{text}`. `tagledger log` lists them.")
        if requested.setdefault(source, name) != name:
            raise UsageError(f"`{source}` can't be pinned to both {requested[source]} and {name}. Give one.")
        if source not in pins or pins[source].requested != name:
            log.require_source(source)
            revision = points.revisions[points.resolve(text)]
            # An edit counts as the revision that it read again, which its `rereads` names.
            pins[source] = Pin(source, name, revision.rereads or revision.revision, revision.commit)
    return [pins[source] for source in sorted(pins)]


def are_same_pins(pins: Sequence[Pin], others: Sequence[Pin]) -> bool:
    """Whether both lists hold the same sources at the same revisions. The pins' statistics don't count."""

    def choices(listed: Sequence[Pin]) -> object:
        return [(pin.source, pin.requested, pin.revision, pin.commit) for pin in listed]

    return choices(pins) == choices(others)


def _states_of(source: str, revisions: Mapping[Point, RevisionHeader]) -> dict[Point, RevisionHeader]:
    """Return the revisions that the source has stood at, and so no late or deleted tags."""
    return {point: rev for point, rev in revisions.items() if rev.source == source and not rev.kind}


def locate_pin(pin: Pin, revisions: Mapping[Point, RevisionHeader]) -> Point | None:
    """Return the last point at which the source stood at the pin, or None if the log has lost that state.

    An edit that `rereads` the pinned revision counts as that revision. If the pinned tag is gone, another
    revision at the same commit will do. A `record()` program's revisions have no commit.
    """
    states = _states_of(pin.source, revisions)
    at_commit = [point for point, revision in states.items() if revision.commit == pin.commit]
    candidates = [
        point for point in at_commit if pin.revision in (states[point].revision, states[point].rereads)
    ]
    if not candidates and pin.commit:
        candidates = at_commit
    if not candidates:
        return None
    last = max(candidates)
    # `compact` keeps the names of the revisions that it folds, but only the state after the last of them.
    was_folded_away = any(revision.folded for point, revision in states.items() if point > last)
    return None if was_folded_away else last


def describe_pins(log: Log, pins: Sequence[Pin]) -> list[dict[str, str | None]]:
    """Describe each pin for `status`: its tag's fate, its source's newest revision, and who has its data."""
    if not pins:
        return []
    ledger = read_head_ledger(log)
    revisions = dict(ledger.revisions())
    tags = ledger.tags()
    descriptions: list[dict[str, str | None]] = []
    for pin in pins:
        tag = tags.get(pin.source, {}).get(pin.revision)
        if pin.commit in (None, pin.revision):  # The pin is no tag.
            tag_state = None
        elif tag is None:
            tag_state = "deleted"
        else:
            tag_state = "unchanged" if tag[0] == pin.commit else "moved"  # `tag` is (commit, date).
        names = [rev.rereads or rev.revision for rev in _states_of(pin.source, revisions).values()]
        kept_by = "log" if locate_pin(pin, revisions) else "database"
        details = {"tag": tag_state, "newest": names[-1] if names else None, "kept_by": kept_by}
        descriptions.append(pin.as_json() | details)
    return descriptions
