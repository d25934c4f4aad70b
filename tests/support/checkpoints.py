"""Checkpoints on small logs, and the harm that can come to one."""

import random
from contextlib import contextmanager

import pytest

from tagledger.extractor.readers import waiting
from tagledger.shared.records import spool
from tagledger.shared.state import packing, upkeep

HARMS = ["deleted", "flipped", "cut", "foreign"]


@contextmanager
def in_miniature():
    """Tiny pages, and next to no room in memory, so that a few records take every path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "ITEMS_PER_PAGE", 2)
        patch.setattr(spool, "BYTES_IN_MEMORY", 40)
        patch.setattr(waiting, "BYTES_IN_MEMORY", 200)
        yield


@contextmanager
def forced(wanted=True):
    """A run inside the block writes a checkpoint."""
    with pytest.MonkeyPatch.context() as patch:
        if wanted:
            patch.setattr(upkeep, "_MOST_RUNS", 0)
        yield


def checkpoints(folder):
    return sorted(folder.glob("checkpoint-*"))


def harm(folder, kind, seed=0):
    for path in checkpoints(folder):
        data, chance = bytearray(path.read_bytes()), random.Random(seed)
        if kind == "deleted" or not data:
            path.unlink()
            continue
        spot = chance.randrange(len(data))
        data[spot] ^= 1
        path.write_bytes({"flipped": data, "cut": data[:spot], "foreign": chance.randbytes(len(data))}[kind])
