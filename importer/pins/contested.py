"""The entities of collections that a pinned source shares with other sources.

The log's own entities won't always do there, since a revision after a pin may have decided an id. So the log
is replayed once for each pinned source, up to its pin, and once for all other sources together. Each replay
gives candidates for each id, and the resolver picks among them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import cast

from msgspec import structs

from ...shared.errors import UsageError
from ...shared.format.claims import ClaimsByPlace, NotedClaims, place_of
from ...shared.format.model import HANDLER_READER, Change, Cursor, Findings, Place, Point, Problem
from ...shared.format.resolver import CompetingClaims, ResolutionRules, StorableDoc, resolve_claims
from ...shared.log.chain import Log
from ...shared.log.changelog import Section
from ...shared.records.spool import Doc, Spool
from ...shared.state.restore import EntityKey

# These errors skip no record, so they can't be the reason that a file stops supplying an id.
_CODES_THAT_HOLD_NOTHING = ("disputed-id", "missing-field", "shared-id")

# A record that could become the entity, and whether it is live. Unlike a live entity, a live candidate is one
# that a file supplies at its source's point. Any other is the last good value of a held or kept entity.
_Candidate = tuple[Change, bool]


def shared_entities(
    log: Log,
    target: Point,
    collections: Collection[str],
    pinned: Collection[str],
    sections_by_source: Mapping[str, Iterable[Section]],
    kept: Iterable[Change],
) -> list[Change]:
    """Return the entities of collections that a pinned source shares with another source.

    Each pinned source counts as of the end of its sections, and every other source as of `target`. A source
    with an orphaned pin has no sections. `kept` holds the entities that the database has from such sources,
    and has nothing to do with `on_missing: keep`.
    """
    pinned_candidates: list[_Candidate] = []
    points_within_pins: set[Point] = set()
    for source, sections in sections_by_source.items():
        replay = _GroupReplay(collections, source.__eq__)
        for section in sections:
            replay.read(section)
            if section.revision.source == source:
                points_within_pins.add(section.point)
        pinned_candidates += replay.candidates(log.cursors)

    # These are the ids whose entity in the log may depend on something that a pin holds back.
    affected: set[EntityKey] = set()
    unpinned = _GroupReplay(collections, lambda source: source not in pinned)
    for section in log.sections(until=target):
        touched = unpinned.read(section)
        if section.revision.source in pinned and section.point not in points_within_pins:
            affected.update(touched)
    # The log no longer has the pinned revision of these sources, so none of their entities in it counts.
    orphaned = set(pinned) - sections_by_source.keys()
    affected.update(key for key, entity in unpinned.entities.items() if entity.owner in orphaned)
    for change in kept:
        if change.collection in collections:
            pinned_candidates.append((change, True))
            affected.add((change.collection, change.id))

    candidates: dict[EntityKey, list[_Candidate]] = {}
    for change, is_live in chain(unpinned.candidates(log.cursors), pinned_candidates):
        candidates.setdefault((change.collection, change.id), []).append((change, is_live))
    entities: list[Change] = []
    for key in candidates | unpinned.entities:
        if key in affected and key in candidates:
            entities.append(_choose_winner(candidates[key], unpinned.ranks))
        elif key not in affected and key in unpinned.entities:
            # The extractor's outcome stands, so a pin at a source's current revision changes no record.
            entities.append(_equal_candidate(unpinned.entities[key], candidates.get(key, ())))
    return entities


def _equal_candidate(entity: Change, candidates: Iterable[_Candidate]) -> Change:
    """Return the candidate with the entity's place and record, or the entity itself if there is none.

    Its revision becomes the document's `_origin`. The candidate is preferred because a pinned source's
    candidate keeps its revision when the log moves past the pin, so the `_origin` stays the same.
    """
    for change, _ in candidates:
        if change.place == entity.place and change.doc == entity.doc:
            return change
    return entity


def _choose_winner(candidates: list[_Candidate], ranks: "_SourceRanks") -> Change:
    """Return the candidate that wins an id. The candidates that aren't live compete only if none is."""
    changes = [change for change, is_live in candidates if is_live] or [change for change, _ in candidates]
    if len(changes) == 1:
        return changes[0]
    records = {change.place: change.doc for change in changes}
    place = _winning_place(records, ranks.retired(changes[0].collection, records))
    return next(change for change in changes if change.place == place)


def _winning_place(records: Mapping[Place, Doc], retired: set[str]) -> Place:
    """Return the place whose record wins, given that all other sources outrank the `retired` sources."""
    claims = CompetingClaims(cast("Mapping[Place, StorableDoc]", records).items())
    rules = ResolutionRules(preferred_sources=claims.record_places.keys() - retired)
    winner = resolve_claims(claims, rules, entity_exists=True).winner
    assert winner
    return winner[0]


def _usable_records(claims: ClaimsByPlace) -> dict[Place, Doc]:
    """Return the records in the claims, without one that a unique index or a failed merge keeps out."""
    return {place: bytes(claim.doc) for place, claim in claims.items() if claim.doc and not claim.hold}


class _SourceRanks:
    """Infers from the log which sources are retired, for each collection.

    A retired source is one that the config no longer lists for the collection, so every listed source
    outranks it. The log doesn't record that list, but it does record who won each id. Until an outcome tells
    two sources apart, they count as equal.
    """

    def __init__(self) -> None:
        self._retired: defaultdict[str, set[str]] = defaultdict(set)
        # The cursors at the end of the current revision's run. A pruned source has none for the collection.
        self._cursors: Mapping[str, Cursor] = {}
        # The current revision's source, or "" if the revision doesn't prove that the config lists it.
        self._listed_source = ""

    def begin_revision(self, section: Section, collections: Iterable[str]) -> None:
        """Take note of a revision that changes these collections."""
        revision = section.revision
        self._cursors = section.changelog.trailer.sources
        # Only a listed source is read from git. A pruned or folded revision may be of any source, and so may
        # a "carried" one, in which a rebuild copied data that it couldn't read again.
        was_read = revision.kind not in ("pruned", "carried") and not revision.folded
        self._listed_source = revision.source if was_read else ""
        for collection in collections:
            self._retired[collection].discard(self._listed_source)

    def learn(self, winner: Change, records: Mapping[Place, Doc], *, may_be_disputed: bool) -> None:
        """Learn from an entity of the current revision, which won among these records for its id.

        `may_be_disputed` is false if no problem is open at any of the records' places.
        """
        retired = self._retired[winner.collection]
        # Different records of equal rank open a dispute. Without one, their sources were outranked.
        outranked: set[str] = set()
        if not may_be_disputed:
            outranked = {place.source for place, doc in records.items() if doc != records[winner.place]}
        retired |= outranked
        # The winner is listed if it outranked a source, or if a listed source took part.
        if outranked or any(place.source == self._listed_source for place in records):
            retired.discard(winner.owner)
        # Change the ranks just enough that the resolver, too, picks the source that won.
        while True:
            expected = _winning_place(records, retired).source
            if expected == winner.owner:
                return
            if expected in retired:
                retired.remove(winner.owner)
            else:
                retired.add(expected)

    def retired(self, collection: str, places: Iterable[Place]) -> set[str]:
        """Return the sources of these places that are retired from a collection, or were pruned from it."""
        retired: set[str] = set()
        for source in {place.source for place in places}:
            cursor = self._cursors.get(source)
            # A source can write to the collection through its mapping, or through a handler.
            is_pruned = cursor is None or cursor.reader_states.keys().isdisjoint((collection, HANDLER_READER))
            if is_pruned or source in self._retired[collection]:
                retired.add(source)
        return retired


class _OpenProblems:
    """The problems that are open after the revisions read so far."""

    def __init__(self) -> None:
        self.by_place: defaultdict[Place, dict[str, Problem]] = defaultdict(dict)
        self.places_by_key: dict[str, Place] = {}

    def apply(self, findings: Findings) -> None:
        """Close the problems that a revision resolves, and open those that it reports."""
        for key in findings.resolved:
            if place := self.places_by_key.pop(key, None):
                del self.by_place[place][key]
        for problem in findings.problems:
            place = place_of(problem)
            self.places_by_key[problem.key] = place
            self.by_place[place][problem.key] = problem

    def errors_holding(self, entity_id: str, place: Place) -> set[str]:
        """Return the keys of the errors that could be why the place no longer supplies the id.

        An error that names no ids, such as that of a broken file, could concern any.
        """
        return {
            problem.key
            for problem in self.by_place[place].values()
            if problem.severity == "error"
            and problem.code not in _CODES_THAT_HOLD_NOTHING
            and (not problem.ids or entity_id in problem.ids)
        }


class _GroupReplay:
    """A replay of some collections that tracks what a group of sources supplies, even where that lost.

    `in_group` tells the sources of the group from the others.
    """

    def __init__(self, collections: Collection[str], in_group: Callable[[str], bool]) -> None:
        self._collections = collections
        self._in_group = in_group
        self._spool = Spool()
        # The log's own state, with every source in it.
        self.entities: dict[EntityKey, Change] = {}
        self._claims = NotedClaims()
        self._problems = _OpenProblems()
        self.ranks = _SourceRanks()
        # The group's last record for each id that it claimed in a claim note, or lost to a source outside the
        # group. Without those sources, the record might still be held or kept. It is remembered here because
        # the log forgets it as soon as another file supplies the id.
        self._overruled: dict[EntityKey, Change] = {}
        # For each id that the group has stopped supplying, the keys of the errors that hold it.
        self._holding_errors: dict[EntityKey, set[str]] = {}

    def read(self, section: Section) -> list[EntityKey]:
        """Apply the next revision of the log, and return the ids whose entity or claims it changes."""
        findings = section.findings()
        self._problems.apply(findings)
        touched = self._apply_changes(section)
        noted: list[EntityKey] = []
        for note in findings.claims:
            if note.collection in self._collections:
                self._claims.apply(note)
                noted += [(note.collection, entity_id) for entity_id in (note.id, *note.more_ids)]
        touched += noted
        self.ranks.begin_revision(section, {collection for collection, _ in touched})
        for key in dict.fromkeys(touched):
            if claims := self._claims.of_collection(key[0]).get(key[1]):
                self._learn_ranks(self.entities.get(key), claims)
        for key in noted:
            self._track_own_claims(key, section)
        return touched

    def _apply_changes(self, section: Section) -> list[EntityKey]:
        """Apply a revision's changes to the entities, and return their ids."""
        changed: list[EntityKey] = []
        if section.revision.counts.keys().isdisjoint(self._collections):
            return changed
        for change in section.changes():
            if change.collection not in self._collections:
                continue
            key = change.collection, change.id
            changed.append(key)
            old = self.entities.pop(key, None)
            if self._in_group(change.owner):
                self._overruled.pop(key, None)
                self._holding_errors.pop(key, None)
            elif old and self._in_group(old.owner):
                self._overruled[key] = old
            if change.op != "remove":
                change.doc = self._spool.keep(change.doc)
                self.entities[key] = change
        return changed

    def _learn_ranks(self, entity: Change | None, claims: ClaimsByPlace) -> None:
        """Pass an id's outcome to the ranks, if the ranks of two sources decided it."""
        if entity is None or all(place.source == entity.owner for place in claims):
            return
        # Layers don't compete, and a unique index can leave the entity with a record that didn't win.
        if any(claim.layer or (claim.hold and claim.doc) for claim in claims.values()):
            return
        records = _usable_records(claims)
        if entity.place in records:
            has_problems = any(self._problems.by_place.get(place) for place in records)
            self.ranks.learn(entity, records, may_be_disputed=has_problems)

    def _own_claims(self, key: EntityKey) -> ClaimsByPlace:
        """Return the noted claims of the group's sources to an id."""
        claims = self._claims.of_collection(key[0]).get(key[1], {})
        return {place: claim for place, claim in claims.items() if self._in_group(place.source)}

    def _track_own_claims(self, key: EntityKey, section: Section) -> None:
        """After an id's claims changed, remember the group's best record, or why the group has none."""
        own_claims = self._own_claims(key)
        if records := _usable_records(own_claims):
            place = next(iter(records))
            if len(records) > 1:
                place = _winning_place(records, self.ranks.retired(key[0], records))
            # A claim is no change of the log, so this one is made up, with no action and with run 0.
            self._overruled[key] = Change("insert", *key, place, records[place], "", section.revision, 0)
            self._holding_errors.pop(key, None)
        elif own_claims or key in self._overruled:
            # No record is usable. Of several places, the last is taken, as it would be among records.
            place = max(own_claims) if own_claims else self._overruled[key].place
            self._holding_errors.setdefault(key, self._problems.errors_holding(key[1], place))

    def candidates(self, cursors: Mapping[str, Cursor]) -> Iterator[_Candidate]:
        """Yield the group's records that could become entities. Call it once, after the last revision.

        `cursors` tell which mappings have `on_missing: keep`. Raise UsageError for an entity that is merged
        from layers inside and outside the group.
        """
        for key, entity in self.entities.items():
            claims = self._claims.of_collection(entity.collection).get(entity.id)
            supplied = [claim for claim in (claims or {}).values() if claim.doc]
            own = [claim for claim in supplied if self._in_group(claim.source)]
            if 0 < len(own) < len(supplied) and own[0].layer:
                raise UsageError(
                    f"`{entity.id}` in `{entity.collection}` is merged from a pinned source and another, and "
                    "only the extractor can merge. Use --unpin, and hold the whole database back with "
                    "--until."
                )
            if self._in_group(entity.owner):
                self._overruled.pop(key, None)
                # It is live if the group supplies a record. Without a claim note, its own file does.
                yield entity, claims is None or bool(own)
            elif own:
                # The group's records lost. `_track_own_claims` has put their revision into `_overruled`.
                records = _usable_records(self._own_claims(key))
                for place, doc in records.items():
                    yield structs.replace(self._overruled[key], place=place, doc=doc), True
        for key, record in self._overruled.items():
            if self._is_retained(key, record, cursors.get(record.owner)):
                yield record, False

    def _is_retained(self, key: EntityKey, record: Change, cursor: Cursor | None) -> bool:
        """Return whether a record of `_overruled` is held or kept, supposing that no file supplies it.

        It is held while one of its holding errors is open, and kept if its mapping has `on_missing: keep`.
        """
        claims = CompetingClaims()
        if not self._problems.places_by_key.keys().isdisjoint(self._holding_errors.get(key, ())):
            claims.set(record.place, "rejected")
        state = cursor.reader_states.get(record.collection) if cursor else None
        rules = ResolutionRules(keep_missing=bool(state and state.keeps_missing))
        return resolve_claims(claims, rules, entity_exists=True).status != "removed"
