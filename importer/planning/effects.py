"""An import's net effect on each collection, which is what the guards judge."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...shared.format.model import START, Point
from ...shared.log.chain import Log
from ...shared.log.fold import Folded, fold
from ..stores.base import Owner, Position, Write
from .standing import own_intent


@dataclass
class Effect:
    """The net effect on one collection, against the last finished position."""

    # Source -> its entities before; None until a guard needs it.
    before: dict[str, int] | None = None
    # Source -> ids.
    gone: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # Ids taken by documents that aren't ours.
    foreign: list[str] = field(default_factory=list[str])


Effects = defaultdict[str, Effect]
# Collection -> id -> whose document has it now.
Owners = dict[str, dict[str, Owner]]


def measure_against_store(writes: list[Write], owners: Owners) -> Effects:
    effects: Effects = defaultdict(Effect)
    for write in writes:
        if write.mode == "remove":
            effects[write.collection].gone[str(owners[write.collection][write.id].source)].append(write.id)
        elif write.mode == "adopt":
            effects[write.collection].foreign.append(write.id)
    return effects


def approved_point(log: Log, position: Position, target: Point) -> Point:
    """What losses are measured from. Those that an interrupted import was allowed stay allowed."""
    intent = own_intent(log, position)
    if intent and intent.allow_removals and (intent.point > position.point or target < position.point):
        return intent.point
    return position.point


def measure_against_log(
    in_store: Effects, log: Log, position: Position, target: Point, state: Folded
) -> Effects:
    """The store may be half written, so the log tells what stood at the last finished position.

    `state` is the log's at `target`.
    """

    def state_at(point: Point) -> Folded:
        return state if point == target else fold(log.sections(until=point))

    effects: Effects = defaultdict(Effect)
    censuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, change in state_at(approved_point(log, position, target)).items():
        censuses[key[0]][change.owner] += 1
        if key not in state:
            effects[key[0]].gone[change.owner].append(key[1])
    for collection in {*log.collections(target), *effects}:
        effects[collection].before = censuses[collection]
    if foreign := {collection: effect.foreign for collection, effect in in_store.items() if effect.foreign}:
        intent = own_intent(log, position)
        adoptable = state_at(intent.point if intent and intent.adopt else START)
        for collection, ids in foreign.items():
            effects[collection].foreign = [name for name in ids if (collection, name) not in adoptable]
    return effects
