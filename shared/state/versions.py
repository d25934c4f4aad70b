"""Some entities' past. The checkpoint says which runs changed each, so that no others are read."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator

from ..format.model import START, Change, Point
from ..log.chain import Log
from ..log.section import Section
from .restore import open_checkpoint

# A collection and an id.
Key = tuple[str, str]


def _changes_to(keys: Collection[Key], sections: Iterable[Section]) -> Iterator[Change]:
    collections, ids = {name for name, _ in keys}, {entity_id for _, entity_id in keys}
    for section in sections:
        if not collections.isdisjoint(section.revision.counts):
            yield from (change for change in section.changes(ids) if (change.collection, change.id) in keys)


def _sections_of(log: Log, runs: Iterable[int], until: Point) -> Iterator[Section]:
    listed = sorted(run for run in runs if run <= until.run)
    log.verify_runs(listed)
    for run in listed:
        yield from (section for section in log.changelog(run).sections() if section.point <= until)


def versions(log: Log, key: Key, until: Point, left_out: Collection[Point] = ()) -> list[Change]:
    """Every change to the entity, oldest first."""
    checkpoint = open_checkpoint(log)
    start = checkpoint.point if checkpoint else START
    sections = (
        _sections_of(log, checkpoint.runs_of(*key) if checkpoint else (), until),
        log.sections(start, until) if start < until else (),
    )
    return [*_changes_to({key}, (each for some in sections for each in some if each.point not in left_out))]


def last_versions(log: Log, keys: Collection[Key], point: Point) -> dict[Key, Change]:
    """What the entities were at the point. One that was removed by then may have its removal."""
    if not keys or point <= Point(log.first, 0):
        return {}
    checkpoint, found = open_checkpoint(log), dict[Key, Change]()
    if checkpoint is None:
        sections = log.sections(until=point)
    elif checkpoint.point <= point:
        found = {key: change for key in keys if (change := checkpoint.get(*key))}
        sections = log.sections(checkpoint.point, point)
    else:
        runs = {point.run} if point.revisions else set[int]()
        for key in keys:
            changed_in = checkpoint.runs_of(*key)
            runs.update(changed_in[: bisect_left(changed_in, point.run)][-1:])
        sections = _sections_of(log, runs, point)
    return found | {(change.collection, change.id): change for change in _changes_to(keys, sections)}
