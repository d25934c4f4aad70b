"""Whether each collection still holds as many of our documents as it should."""

from itertools import islice
from typing import NamedTuple

from msgspec import structs

from ...shared.log.chain import Log
from ...shared.records.settings import Settings, history_name
from ...shared.state.summary import Summary
from ..stores.base import REVISIONS, Position, Store
from ..stores.tally import Tally
from .ownership import Past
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


def _replaced(
    store: Store, position: Position, name: str, past: Past | None, lacking: int, shrunk: bool
) -> int:
    """How many of ours are there without `_origin`.

    Without the log, any unmarked document can be one, unless the collection shows that something went.
    """
    if name not in position.collections or (past is None and shrunk):
        return 0
    unmarked = store.unmarked_ids(name, position.collections[name].id_type)
    if past is None:
        return len(list(islice(unmarked, lacking)))
    return min(lacking, len(past.claim([(name, entity_id) for entity_id in unmarked])))


def take_inventory(store: Store, position: Position, tallies: Tallies, past: Past | None = None) -> Inventory:
    """Documents are counted only in a collection whose mark has moved."""
    inventory = Inventory({}, {})
    # A surplus could also be the application's copy of a document, so it counts only with a reason.
    surplus_counts = position.was_in_doubt and not position.interrupted
    for name, tally in tallies.items():
        mark = store.mark(name)
        missing = 0 if mark == tally.mark else tally.documents - store.count(name, position.log)
        if missing > 0:
            shrunk = tally.mark is not None and mark.total <= tally.mark.total
            missing -= _replaced(store, position, name, past, missing, shrunk)
        if missing > 0 or (missing < -tally.copies and surplus_counts):
            inventory.missing[name] = missing
        inventory.tallies[name] = structs.replace(tally, mark=None if name in inventory.missing else mark)
    return inventory


def inventory_of(store: Store, log: Log, position: Position) -> Inventory:
    """For a position that has no tallies yet, the log tells what they are."""
    tallies = position.tallies
    if position.run and not (position.summary or position.intent):
        expected = expected_documents(summary_at(log, position.point, position), position.collections)
        tallies = {name: Tally(count) for name, count in expected.items()}
    return take_inventory(store, position, tallies, Past(store, log, position))


def tallies_after(
    store: Store, log: Log, position: Position, expected: dict[str, int], copies: dict[str, int]
) -> Tallies:
    """Once an import has written. A collection that didn't grow by just what was written is counted."""
    tallies: Tallies = {}
    for name, documents in expected.items():
        earlier, mark = position.tallies.get(name), store.mark(name)
        foreign = earlier.mark.total - earlier.documents if earlier and earlier.mark else 0
        known = copies.get(name, earlier.copies if earlier else 0)
        tallies[name] = Tally(documents, mark if mark.total == documents + foreign else None, known)
    uncertain = {name: tally for name, tally in tallies.items() if tally.mark is None}
    return tallies | take_inventory(store, position, uncertain, Past(store, log, position)).tallies


def describe(missing: dict[str, int]) -> list[str]:
    return [
        f"`{name}` lacks {count:,} of our documents"
        if count > 0
        else f"`{name}` has {-count:,} of our documents too many"
        for name, count in missing.items()
    ]
