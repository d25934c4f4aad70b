"""The difference between the history and revision rows that a store holds and those that it should."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import structs

from ...shared.memory import batched
from ..stores.base import Mode, Store, Write

_ROWS_PER_RANGE = 2000


def row_differences(
    store: Store, log: str, collections: Iterable[str], rows: Iterable[Write]
) -> Iterator[Write]:
    """Each collection's rows come in id order. They go range by range, so memory doesn't follow the log."""
    compared_until = dict.fromkeys(collections, "")

    def mending(name: str, expected: dict[str, Write], until: str | None) -> Iterator[Write]:
        modes: dict[str, Mode] = dict.fromkeys(expected, "insert")
        for row_id, data in store.scan(name, log, compared_until[name], until):
            if row_id not in expected:
                modes[row_id] = "remove"
            elif store.encode(expected[row_id]) != data:
                modes[row_id] = "replace"
            else:
                del modes[row_id]
        for row_id, mode in modes.items():
            yield (
                Write(mode, name, row_id)
                if mode == "remove"
                else structs.replace(expected[row_id], mode=mode)
            )

    for some in batched(rows, _ROWS_PER_RANGE):
        ranges: defaultdict[str, dict[str, Write]] = defaultdict(dict)
        for row in some:
            ranges[row.collection][row.id] = row
        for name, expected in ranges.items():
            yield from mending(name, expected, until := next(reversed(expected)))
            compared_until[name] = until
    for name in compared_until:
        yield from mending(name, {}, None)
