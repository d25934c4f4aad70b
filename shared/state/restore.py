"""A log -> what it adds up to at a point, by way of its checkpoint where that helps."""

from collections.abc import Collection, Iterator
from functools import partial

import msgspec

from ..format.model import START, Point, RevisionHead
from ..log.chain import Log
from ..log.pages import PageWriter
from ..records.spool import Spool, TemporaryBytes
from .checkpoint import Checkpoint
from .entry import Entry
from .fold import Fold
from .layout import Contents
from .ledger import Ledger
from .packing import pack


def pack_from_changelogs(log: Log, run: int, writer: PageWriter) -> bytes:
    point = log.changelog(run).end
    return pack(Fold(Spool()).read(log.sections(until=point)), point, log.collections(point), writer)


def _remade(log: Log, run: int) -> TemporaryBytes:
    file = TemporaryBytes()
    pack_from_changelogs(log, run, PageWriter(file.write))
    return file


def decode_contents(data: bytes | None) -> Contents | None:
    """None also for the layout of another release."""
    try:
        return msgspec.msgpack.decode(data, type=Contents) if data else None
    except ValueError:
        return None


def open_checkpoint(log: Log, by: Point | None = None, spool: Spool | None = None) -> Checkpoint | None:
    """The log's, if it is of use and doesn't lie after that point."""
    file = log.checkpoint
    if file is None or (by and by.run < file.note.run):
        return None
    if (contents := decode_contents(file.contents)) is None or (by and by < contents.point):
        return None
    return Checkpoint(file, contents, spool or Spool(), partial(_remade, log, file.note.run))


def fold_at(
    log: Log,
    point: Point | None = None,
    collections: Collection[str] | None = None,
    spool: Spool | None = None,
) -> Fold:
    """The default point is the head. With `collections`, it has their entities and nothing else."""
    checkpoint = open_checkpoint(log, point, spool := spool or Spool())
    return Fold(spool, checkpoint).read(
        log.sections(checkpoint.point if checkpoint else START, point), collections
    )


def head_ledger(log: Log) -> Ledger:
    """It reads no change, so its `summary` is of no use."""
    ledger = Ledger(checkpoint := open_checkpoint(log))
    ledger.entries += map(Entry.of, log.sections(checkpoint.point if checkpoint else START))
    return ledger


def revisions(log: Log) -> Iterator[tuple[Point, RevisionHead]]:
    checkpoint = open_checkpoint(log)
    yield from checkpoint.revisions() if checkpoint else ()
    yield from (
        (each.point, each.revision) for each in log.sections(checkpoint.point if checkpoint else START)
    )


def newest_revisions(log: Log) -> Iterator[tuple[Point, RevisionHead]]:
    """Newest first. It reads no more than is taken."""
    checkpoint = open_checkpoint(log)
    for run in range(log.runs, checkpoint.point.run if checkpoint else log.first - 1, -1):
        log.verify(run, run)
        yield from reversed([(each.point, each.revision) for each in log.changelog(run).sections()])
    yield from checkpoint.newest_revisions() if checkpoint else ()
