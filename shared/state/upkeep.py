"""Writing a checkpoint when that pays, clearing old ones away, and checking those that are there."""

import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal

from ..errors import LogError, OperationError, TagledgerError
from ..failpoints import failpoint
from ..format.model import CheckpointNote, Point
from ..log.chain import Log, checkpoint_run
from ..log.pages import PageFile, PageWriter
from ..records.settings import Settings
from .fold import Fold
from .packing import pack
from .restore import decode_contents, pack_from_changelogs

# Opening and verifying a changelog costs about as much as reading this many bytes of one.
_BYTES_PER_FILE = 20_000
LEAST_BYTES = 2_000_000
# Every cold run reads the changelogs since the checkpoint, but only one in many writes the next.
_SHARE_OF_CHECKPOINT = 1 / 20
# With the runs since the checkpoint before, they fit in one page of a bucket's listing.
_MOST_RUNS = 450


def _is_due(log: Log, fold: Fold, first: int, new_bytes: int) -> bool:
    file = fold.checkpoint and fold.checkpoint.file
    if file and file.stand_in:
        return True
    since = range(file.note.run + 1 if file else first, log.runs + 1)
    unsaved = new_bytes + sum(log.changelog(run).size + _BYTES_PER_FILE for run in since)
    return len(since) >= _MOST_RUNS or unsaved >= max(
        LEAST_BYTES, file.note.size * _SHARE_OF_CHECKPOINT if file else 0
    )


def next_checkpoint(
    log: Log, fold: Fold, point: Point, collections: Mapping[str, Settings], first: int, new_bytes: int
) -> CheckpointNote | None:
    """The one for the next changelog to name. That ends at `point`, and the fold began at run `first`."""
    if _is_due(log, fold, first, new_bytes):
        failpoint("checkpoint.before-write")
        # Two extractors can work on the same run, and only one of them publishes it.
        name = f"checkpoint-{point.run:08}-{os.urandom(4).hex()}.bin"
        try:
            return _write(log, fold, point, collections, name)
        except OperationError as error:
            logging.getLogger("tagledger").warning("No checkpoint was written, which costs time. %s", error)
    return fold.checkpoint.file.note if fold.checkpoint else None


def _write(
    log: Log, fold: Fold, point: Point, collections: Mapping[str, Settings], name: str
) -> CheckpointNote:
    file = log.storage.create(name)
    try:
        writer = PageWriter(file.write)
        note = writer.finish(pack(fold, point, collections, writer), name, point.run)
        file.commit()
    finally:
        file.discard()
    return note


def clear_checkpoints(log: Log, current: CheckpointNote | None) -> None:
    """Once the run after `log` is published. The checkpoint before can be in use, so it stays a run."""
    kept = {note.file for note in (current, log.checkpoint and log.checkpoint.note) if note}
    for name in log.checkpoint_files:
        if name not in kept and checkpoint_run(name) <= log.runs + 1:
            with suppress(OSError, TagledgerError):
                log.storage.delete(name)


Verdict = Literal["sound", "damaged", "unused"]


def check_checkpoints(log: Log) -> Iterator[tuple[str, Verdict]]:
    """Each is made again from the changelogs, and compared."""
    for name in log.checkpoint_files:
        run = checkpoint_run(name)
        note = log.changelog(run).trailer.checkpoint if log.first <= run <= log.runs else None
        with suppress(FileNotFoundError):  # An extractor has just cleared it away.
            yield name, _verdict(log, note) if note and note.file == name else "unused"


def _verdict(log: Log, note: CheckpointNote) -> Verdict:
    found = hashlib.sha256()
    for block in log.storage.read(note.file, 0, note.size + 1):
        found.update(block)
    if (contents := PageFile(log.storage, note).contents) is None:
        return "damaged"
    if decode_contents(contents) is None:
        return "unused"
    expected = hashlib.sha256()
    writer = PageWriter(expected.update)
    if writer.finish(pack_from_changelogs(log, note.run, writer), note.file, note.run) != note:
        raise LogError(
            f"{log.storage.locate(note.file)} disagrees with the changelogs, although {log.locate(note.run)} "
            "vouches for it. Delete it, and run `tagledger import --reconcile` on each database."
        )
    return "sound" if found.digest() == expected.digest() else "damaged"
