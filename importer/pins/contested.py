"""A collection that a pinned source shares with another: each source's records as of its own point."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain

from ...shared.errors import UsageError
from ...shared.format.claims import ClaimBook, place_of
from ...shared.format.model import Change, Findings, Place, Point, Problem
from ...shared.log.chain import Log
from ...shared.log.section import Section
from ...shared.records.spool import Spool
from ...shared.state.versions import Key

# Whether a file has the record now, which beats one that is only held or kept; and the record.
Candidate = tuple[bool, Change]

_SKIP_NO_RECORD = ("disputed-id", "missing-field", "shared-id")


class _Overruled:
    """The last records of the sources that count, for ids that another source has taken over.

    The log forgets a record that is only held or kept as soon as a file elsewhere has the id.
    """

    def __init__(self, log: Log) -> None:
        self._cursors = log.cursors
        self.records: dict[Key, Change] = {}
        # Id -> the keys of the errors that hold it.
        self.holds: dict[Key, set[str]] = {}
        self._errors: defaultdict[Place, dict[str, Problem]] = defaultdict(dict)
        self._open: dict[str, Place] = {}

    def see(self, findings: Findings) -> None:
        for key in findings.resolved:
            if place := self._open.pop(key, None):
                del self._errors[place][key]
        for problem in (each for each in findings.problems if each.severity == "error"):
            self._open[problem.key] = place_of(problem)
            self._errors[place_of(problem)][problem.key] = problem

    def hold(self, key: Key, place: Place) -> None:
        """The file has stopped giving the id, which an error about other ids doesn't explain."""
        errors = (each for each in self._errors[place].values() if each.code not in _SKIP_NO_RECORD)
        self.holds.setdefault(key, {each.key for each in errors if not each.ids or key[1] in each.ids})

    def lasting(self) -> Iterator[Change]:
        for key, record in self.records.items():
            cursor = self._cursors.get(record.owner)
            reading = cursor and cursor.readings.get(record.collection)
            if (reading and reading.keeps) or not self._open.keys().isdisjoint(self.holds.get(key, ())):
                yield record


def candidates(
    log: Log, sections: Iterable[Section], collections: Collection[str], counts: Callable[[str], bool]
) -> Iterator[Candidate]:
    """For each id, the best record of the sources that count, even if it lost to another's."""
    spool, book, overruled = Spool(), ClaimBook(), _Overruled(log)
    entities: dict[Key, Change] = {}
    for section in sections:
        overruled.see(findings := section.findings())
        is_touched = not section.revision.counts.keys().isdisjoint(collections)
        for change in section.changes() if is_touched else ():
            if change.collection in collections:
                old = entities.pop(key := (change.collection, change.id), None)
                if counts(change.owner):
                    overruled.records.pop(key, None)
                    overruled.holds.pop(key, None)
                elif old and counts(old.owner):
                    overruled.records[key] = old
                if change.op != "remove":
                    change.doc = spool.keep(change.doc)
                    entities[key] = change
        for note in (note for note in findings.claims if note.collection in collections):
            book.apply(note)
            for name in (note.id, *note.more):
                key, claims = (note.collection, name), book.of(note.collection).get(name, {})
                own = {place: claim for place, claim in claims.items() if counts(claim.source)}
                if live := [place for place, claim in own.items() if claim.doc]:
                    doc = bytes(own[best := max(live)].doc)
                    overruled.records[key] = Change("insert", *key, best, doc, "", section.revision, 0)
                    overruled.holds.pop(key, None)
                elif own or key in overruled.records:
                    overruled.hold(key, max(own) if own else overruled.records[key].place)
    for key, entity in entities.items():
        noted = book.of(entity.collection).get(entity.id)
        given = [claim for claim in (noted or {}).values() if claim.doc]
        ours = [claim for claim in given if counts(claim.source)]
        if 0 < len(ours) < len(given) and ours[0].layer:
            raise UsageError(
                f"`{entity.id}` in `{entity.collection}` is merged from a pinned source and another, and "
                "only the extractor can merge. Use --unpin, and hold the whole database back with --until."
            )
        if counts(entity.owner):
            overruled.records.pop(key, None)
            yield noted is None or bool(ours), entity
        elif ours:
            yield True, overruled.records.pop(key)
    yield from ((False, record) for record in overruled.lasting())


def winners(found: Iterable[Candidate]) -> list[Change]:
    """As in the extractor, the last place wins."""
    best: dict[Key, Candidate] = {}
    for is_live, change in found:
        rival = best.get(key := (change.collection, change.id))
        if rival is None or (is_live, change.place) > (rival[0], rival[1].place):
            best[key] = is_live, change
    return [change for _, change in best.values()]


def shared_entities(
    log: Log,
    target: Point,
    collections: Collection[str],
    pinned: Collection[str],
    sections_by_source: Mapping[str, Iterable[Section]],
    kept: Iterable[Change],
) -> list[Change]:
    """Return the entities of collections that a pinned source shares with another source.

    Each pinned source counts as of the end of its sections, and every other source as of `target`. `kept`
    holds the database's own entities of the pinned sources whose revision the log no longer has.
    """
    found = [candidates(log, log.sections(until=target), collections, lambda name: name not in pinned)]
    found += [candidates(log, each, collections, name.__eq__) for name, each in sections_by_source.items()]
    return winners(chain(*found, ((True, change) for change in kept if change.collection in collections)))
