"""Keeping the cycle collector out of the way of bulk work."""

import gc
from collections.abc import Generator
from contextlib import contextmanager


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
