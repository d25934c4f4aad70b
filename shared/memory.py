"""Memory in bulk work, and keeping Python's own tidying out of the way of a quick exit."""

import gc
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


class Process:
    # Our own code leaves nothing for Python to close as it exits, which takes it a while. A hook may.
    ran_hooks = False


@contextmanager
def relaxed_collector() -> Generator[None]:
    """Decoded JSON has no cycles, yet by default the collector walks it every 700 containers.

    It stays on, less often, for the cycles that hooks may make.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, 50, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """itertools has it from Python 3.12 on."""
    remaining = iter(items)
    while some := list(islice(remaining, size)):
        yield some
