"""The difference between the history and revision rows that a store holds and those that it should."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Literal, TypeVar

from msgspec import structs

from ..stores.base import Store, Write

T = TypeVar("T")
Drift = Literal["missing", "altered", "extra"]

_ROWS_PER_RANGE = 2000


def differences(
    stored: Iterable[tuple[str, bytes]], expected: Mapping[str, T], encode: Callable[[T], bytes]
) -> dict[str, Drift]:
    """By id."""
    found: dict[str, Drift] = dict.fromkeys(expected, "missing")
    for entity_id, data in stored:
        if entity_id not in expected:
            found[entity_id] = "extra"
        elif encode(expected[entity_id]) != data:
            found[entity_id] = "altered"
        else:
            del found[entity_id]
    return found


def row_differences(
    store: Store, log: str, collections: Iterable[str], rows: Iterable[Write]
) -> Iterator[Write]:
    """Each collection's rows come in id order. They go range by range, so memory doesn't follow the log."""
    compared_until = dict.fromkeys(collections, "")

    def mending(name: str, expected: dict[str, Write], until: str | None) -> Iterator[Write]:
        stored = store.scan(name, log, compared_until[name], until)
        for row_id, drift in differences(stored, expected, store.encode).items():
            if drift == "extra":
                yield Write("remove", name, row_id)
            else:
                yield structs.replace(expected[row_id], mode="replace" if drift == "altered" else "insert")

    remaining = iter(rows)
    while some := list(islice(remaining, _ROWS_PER_RANGE)):
        ranges: defaultdict[str, dict[str, Write]] = defaultdict(dict)
        for row in some:
            ranges[row.collection][row.id] = row
        for name, expected in ranges.items():
            yield from mending(name, expected, until := next(reversed(expected)))
            compared_until[name] = until
    for name in compared_until:
        yield from mending(name, {}, None)
