"""The difference between what a store holds and what it should. Reconcile writes it; verify lists it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from ..stores.base import Store, Write

_ROWS_PER_RANGE = 2000


def differences(
    store: Store,
    log: str,
    collection: str,
    expected: dict[str, Write],
    after: str = "",
    until: str | None = None,
) -> Iterator[Write]:
    """Removals for extra documents, replacements for altered ones and inserts for missing ones."""
    found: list[Write] = []
    missing = dict(expected)
    for entity_id, stored in store.scan(collection, log, after, until):
        write = missing.pop(entity_id, None)
        if write is None:
            found.append(Write("remove", collection, entity_id))
        elif store.encode(write) != stored:
            write.mode = "replace"
            found.append(write)
    yield from found
    yield from missing.values()


def row_differences(store: Store, log: str, collection: str, rows: Iterable[Write]) -> Iterator[Write]:
    """The same for rows in id order, range by range, so that memory doesn't follow the log's length."""
    remaining, after = iter(rows), ""
    while expected := {row.id: row for row in islice(remaining, _ROWS_PER_RANGE)}:
        until = next(reversed(expected))
        yield from differences(store, log, collection, expected, after, until)
        after = until
    yield from differences(store, log, collection, {}, after)
