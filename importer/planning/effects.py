"""An import's net effect on each collection, which is what the guards judge."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, filterfalse

from msgspec import Struct, field

from ...shared.format.model import Change, Point
from ...shared.format.redacting import redactors
from ...shared.log.chain import Log
from ...shared.state.restore import fold_at
from ..stores.base import Owner, Position, Write
from .standing import own_intent


class Effect(Struct):
    """The net effect on one collection, against the last finished position."""

    # Source -> its entities before; None until a guard needs it.
    before: dict[str, int] | None = None
    # Source -> ids.
    gone: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # Ids taken by documents that aren't ours.
    foreign: list[str] = field(default_factory=list[str])


Effects = defaultdict[str, Effect]
# Collection -> id -> the entity's last change.
State = dict[str, dict[str, Change]]


def note_effect(effects: Effects, write: Write, owner: Owner) -> None:
    """Against the store, where `owner` has the document now."""
    if write.mode == "remove":
        effects[write.collection].gone[str(owner.source)].append(write.id)
    elif write.mode == "adopt":
        effects[write.collection].foreign.append(write.id)


def spare_redacted(effects: Effects, log: Log) -> None:
    """Whoever redacted an entity has approved its removal."""
    for name, redactor in redactors(log.redactions).items():
        for ids in effects[name].gone.values() if name in effects else ():
            ids[:] = filterfalse(redactor.erases, ids)


def approved_point(log: Log, position: Position, target: Point) -> Point:
    """What losses are measured from. Those that an interrupted import was allowed stay allowed."""
    intent = own_intent(log, position)
    if intent and intent.allow_removals and (intent.point > position.point or target < position.point):
        return intent.point
    return position.point


def measure_against_log(
    in_store: Effects, log: Log, position: Position, target: Point, state: State
) -> Effects:
    """The store may be half written, so the log tells what stood at the last finished position.

    `state` is the log's at `target`.
    """

    def state_at(point: Point) -> Iterable[Change]:
        if point == target:
            return chain.from_iterable(changes.values() for changes in state.values())
        return fold_at(log, point).changes()

    effects: Effects = defaultdict(Effect)
    censuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for change in state_at(approved_point(log, position, target)):
        censuses[change.collection][change.owner] += 1
        if change.id not in state.get(change.collection, ()):
            effects[change.collection].gone[change.owner].append(change.id)
    for collection in {*log.collections(target), *effects}:
        effects[collection].before = censuses[collection]
    if foreign := {collection: effect.foreign for collection, effect in in_store.items() if effect.foreign}:
        intent = own_intent(log, position)
        adoptable = (
            {(each.collection, each.id) for each in state_at(intent.point)} if intent and intent.adopt else ()
        )
        for collection, ids in foreign.items():
            effects[collection].foreign = [name for name in ids if (collection, name) not in adoptable]
    return effects
