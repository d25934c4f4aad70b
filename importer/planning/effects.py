"""An import's net effect on each collection, which is what the guards judge."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ...shared.format.model import START, Point
from ...shared.log.chain import Log
from ...shared.log.fold import Folded, fold
from ..stores.base import Position
from .standing import own_intent


@dataclass
class Effect:
    """The net effect on one collection, against the last finished position."""

    # Source -> its entities before; None until a guard needs it.
    before: dict[str, int] | None = None
    gone: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    added: int = 0
    # Ids taken by documents that aren't ours.
    foreign: list[str] = field(default_factory=list[str])


Effects = defaultdict[str, Effect]


def measure_against_log(effects: Effects, log: Log, position: Position, target: Point, state: Folded) -> None:
    """The store may be half written, so the log tells what stood at the last finished position.

    `state` is the log's at `target`. What an interrupted import was allowed to do stays allowed.
    """

    def state_at(point: Point) -> Folded:
        return state if point == target else fold(log.sections(until=point))

    intent = own_intent(log, position)
    intended = Point(intent.run, intent.revision) if intent else START
    start = position.point
    if intent and intent.allow_removals and (intended > start or target < start):
        start = intended
    before = state_at(start)
    censuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, change in before.items():
        censuses[key[0]][change.owner] += 1
        if key not in state:
            effects[key[0]].gone[change.owner].append(key[1])
    for collection, _ in state.keys() - before.keys():
        effects[collection].added += 1
    for collection in {*log.collections(target), *effects}:
        effects[collection].before = censuses[collection]
    if intent and intent.adopt and any(effect.foreign for effect in effects.values()):
        adoptable = state_at(intended)
        for collection, effect in effects.items():
            effect.foreign = [name for name in effect.foreign if (collection, name) not in adoptable]
