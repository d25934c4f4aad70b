"""Whether each collection still holds as many of our documents as it should."""

from typing import NamedTuple

from ...shared.log.chain import Log
from ...shared.records.settings import Settings, history_name
from ...shared.state.summary import Summary
from ..stores.base import REVISIONS, Position, Store
from ..stores.tally import Tally
from .standing import summary_at

Tallies = dict[str, Tally]


class Inventory(NamedTuple):
    # With fresh marks, where the count is right.
    tallies: Tallies
    # Collection -> how many documents it lacks, or (below 0) has too many.
    missing: dict[str, int]


def expected_documents(summary: Summary, collections: dict[str, Settings]) -> dict[str, int]:
    expected = {name: summary.entities.get(name, 0) for name in collections}
    for name, settings in collections.items():
        if settings.history:
            expected[history_name(name)] = summary.changes.get(name, 0)
    return expected | {REVISIONS: summary.revisions}


def take_inventory(store: Store, position: Position, tallies: Tallies) -> Inventory:
    """Documents are counted only in a collection whose mark has moved."""
    inventory = Inventory({}, {})
    # A surplus could also be the application's copy of a document, so it counts only with a reason.
    surplus_counts = position.was_in_doubt and not position.interrupted
    for name, tally in tallies.items():
        mark = store.mark(name)
        missing = 0 if mark == tally.mark else tally.documents - store.count(name, position.log)
        if missing > 0 or (missing and surplus_counts):
            inventory.missing[name] = missing
        inventory.tallies[name] = Tally(tally.documents, None if name in inventory.missing else mark)
    return inventory


def inventory_of(store: Store, log: Log, position: Position) -> Inventory:
    """For a position that has no tallies yet, the log tells what they are."""
    if position.summary or not position.run or position.intent:
        return take_inventory(store, position, position.tallies)
    expected = expected_documents(summary_at(log, position.point, position), position.collections)
    return take_inventory(store, position, {name: Tally(count) for name, count in expected.items()})


def tallies_after(store: Store, position: Position, expected: dict[str, int]) -> Tallies:
    """Once an import has written. A collection that didn't grow by just what was written is counted."""
    tallies: Tallies = {}
    for name, documents in expected.items():
        earlier, mark = position.tallies.get(name), store.mark(name)
        foreign = earlier.mark.total - earlier.documents if earlier and earlier.mark else 0
        tallies[name] = Tally(documents, mark if mark.total == documents + foreign else None)
    uncertain = {name: tally for name, tally in tallies.items() if tally.mark is None}
    return tallies | take_inventory(store, position, uncertain).tallies


def describe(missing: dict[str, int]) -> list[str]:
    return [
        f"`{name}` lacks {count:,} of our documents"
        if count > 0
        else f"`{name}` has {-count:,} of our documents too many"
        for name, count in missing.items()
    ]
