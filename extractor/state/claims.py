"""Which place has the say about each id of a collection.

Changed files, a full read and a tag's own entities are all one operation: these files now hold these
records. A file that can't be read puts a hold on the ids it had. Of the records that claim an id the
last wins; with holds alone the entity stays as it is; with no claim it goes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from msgspec import structs

from ...shared.errors import UnstorableError
from ...shared.format.claims import Place
from ...shared.format.model import Claim, Problem
from ...shared.records.storable import Storable, storable
from ..mapping.parsed import Parsed
from ..problems import FILE_CODES, NAMELESS_CODES, RECORD_CODES, Tally, problem
from .contest import Contest, Say, claim_of, say_of
from .disputes import Disputes, is_dispute
from .entities import State
from .file_problems import FileProblems, Suspects

_MOST_SHARED_HOLDS = 10_000
# An id with more claims has its contest kept, and only their changes recorded.
_FEW_CLAIMS = 4
# After these, a file may have more records than were read.
_INCOMPLETE = FILE_CODES | NAMELESS_CODES


@lru_cache(8)
def _lone_hold(place: Place, say: Say) -> list[Claim]:
    """The same list each time, so that a file's holds share a note."""
    return [claim_of(place, say)]


class Claims:
    def __init__(
        self, state: State, collection: str, *, keep_missing: bool = False, sources: Collection[str] = ()
    ) -> None:
        """`sources` are those that the config still has for it. Their records outrank what others left."""
        self._state = state
        self._collection = collection
        self._keep_missing = keep_missing
        self._sources = sources
        self._entities = state.entities(collection)
        self._noted = state.claims(collection)
        self._says: defaultdict[Place, dict[str, Say]] = defaultdict(dict)
        # Source and tag -> the ids that no file has any more, and that `on_missing: keep` has retained.
        self._kept: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        # Source -> tag -> its files that have claims or problems.
        self._files: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._contests: dict[str, Contest] = {}
        self._disputes = Disputes(state, collection, self._contest)
        own = [
            found
            for found in state.problems_of(collection)
            if found.code != "missing-field" and not is_dispute(found)
        ]
        self.problems = FileProblems(state, collection, own)
        # The ids to settle, each with the first file that touched it, and any further files.
        self._touched: dict[str, Place] = {}
        self._also_touched: defaultdict[str, list[Place]] = defaultdict(list)
        self._restore()

    def _restore(self) -> None:
        for entity_id, entity in self._entities.items():
            if entity_id not in self._noted:
                self._says[entity.place][entity_id] = entity.doc
        for entity_id, claims in self._noted.items():
            for place, claim in claims.items():
                self._says[place][entity_id] = say_of(claim)
            if len(claims) > 1:
                self._disputes.recall(entity_id, self._contest(entity_id))
            elif not claims:
                self._kept[self._entities[entity_id].place[:2]].add(entity_id)
        for place in (*self._says, *self.problems.places):
            self._files[place.source][place.tag].add(place.file)

    def files_of(self, source: str, tag: str = "") -> Collection[str]:
        """Those that have claims or problems."""
        return self._files[source].get(tag, ())

    def records_at(self, place: Place) -> dict[str, Storable]:
        return {name: say for name, say in self._says.get(place, {}).items() if isinstance(say, bytes)}

    def has_say(self, source: str) -> bool:
        scopes = self._files[source].items()
        return any(self._says.get(Place(source, tag, file)) for tag, files in scopes for file in files)

    def _tags_of(self, source: str) -> list[str]:
        """The tags under which the source has claims, problems, or entities that are kept no longer."""
        kept = (tag for (owner, tag), ids in self._kept.items() if owner == source and ids)
        tags = {tag for tag, files in self._files[source].items() if files}
        return sorted(tags if self._keep_missing else tags.union(kept))

    def report_nothing_found(self, source: str, failure: Parsed) -> None:
        """The problem belongs to no file, and holds all that the source has."""
        for tag in self._tags_of(source) if self.has_say(source) else [""]:
            self.replace(source, tag, {"": failure}, full=True)

    def resolve_nothing_found(self) -> None:
        """One source has found records, which is enough for those that never had any."""
        for place in [place for place in self.problems.places if not place.file and not place.tag]:
            if not self.has_say(place.source):
                self.replace(place.source, "", {"": None}, full=False)

    def forget(self, source: str, unwanted: Callable[[str], bool] = lambda tag: True) -> None:
        """Withdraw the source's claims under these tags."""
        for tag in filter(unwanted, self._tags_of(source)):
            self.replace(source, tag, {}, full=True)

    def save(self, place: Place, entity_id: str, doc: Storable | None, action: str) -> None:
        """One record of a handler's; None withdraws it. `report_disputes` follows the last."""
        says = self._says[place]
        if says.get(entity_id) != doc:
            self._files[place.source][place.tag].add(place.file)
            self._update(place, says, {entity_id: doc})
            self._settle_touched(action)

    def report_disputes(self) -> None:
        self._disputes.report()

    def replace(self, source: str, tag: str, files: Mapping[str, Parsed | None], *, full: bool) -> None:
        """None stands for a deleted file. With `full`, so does every file that isn't given."""
        if full:
            files = {**dict.fromkeys(sorted(self._files[source][tag])), **files}
        orphans = self._orphans(source, tag, files)
        problems: dict[Place, list[Problem]] = {}
        for file, parsed in sorted(files.items(), key=lambda item: (item[1] is None, item[0])):
            place = Place(source, tag, file)
            problems[place] = self._replace_file(place, parsed or Parsed(), orphans.get(file, []))
        if full and not self._keep_missing:
            for entity_id in sorted(self._kept.get((source, tag), ())):
                self._touched.setdefault(entity_id, self._entities[entity_id].place)
        self._settle_touched()
        self.report_disputes()
        for place, found in problems.items():
            self._report(place, found)

    def _orphans(self, source: str, tag: str, files: Mapping[str, Parsed | None]) -> dict[str, list[str]]:
        """New broken file -> the deleted files' ids, which it may have if a rename went wrong."""
        known = self._files[source][tag]
        heirs = [
            file
            for file, parsed in sorted(files.items())
            if parsed and file not in known and any(found.code in _INCOMPLETE for found in parsed.problems)
        ]
        deleted = {
            file: self._says.get(Place(source, tag, file), {})
            for file in files
            if heirs and files[file] is None
        }
        if len(heirs) * sum(map(len, deleted.values())) <= _MOST_SHARED_HOLDS:
            return {heir: [entity_id for ids in deleted.values() for entity_id in ids] for heir in heirs}
        # When a whole folder moves, each id gets one holder, or the log would grow with the square.
        namesakes = {PurePosixPath(file).stem: file for file in heirs}
        orphans: defaultdict[str, list[str]] = defaultdict(list)
        for file, ids in deleted.items():
            orphans[namesakes.get(PurePosixPath(file).stem, heirs[0])] += ids
        return orphans

    def _replace_file(self, place: Place, parsed: Parsed, orphans: list[str]) -> list[Problem]:
        says, records, problems = self._says[place], parsed.records, parsed.problems
        if parsed.absence and says:
            problems = [*problems, problem("no-records", parsed.absence, detail=parsed.absence_detail)]
        known = says.get
        updates: dict[str, Say | None] = {}
        unstorable: list[Problem] = []
        for entity_id in [entity_id for entity_id, doc in records.items() if known(entity_id) != doc]:
            try:
                updates[entity_id] = storable(records[entity_id])
            except UnstorableError as error:
                updates[entity_id] = "rejected"
                unstorable.append(
                    problem("unstorable", str(error), None, entity_id, marks=[entity_id], ids=[entity_id])
                )
        if orphans or not says.keys() <= records.keys():
            gone = [*sorted(says.keys() - records.keys()), *sorted(set(orphans) - records.keys())]
            updates |= self._holds(place, gone, problems) if problems else dict.fromkeys(gone)
        for found in problems:
            if found.code in RECORD_CODES:
                updates |= {name: "rejected" for name in found.ids if name not in records}
        self._update(place, says, updates)
        return Tally([*problems, *unstorable]).problems() if unstorable else problems

    def _holds(self, place: Place, gone: list[str], problems: list[Problem]) -> dict[str, Say | None]:
        """What becomes of the ids that a file with problems had, and doesn't show now."""
        says = self._says[place]
        if any(found.code in FILE_CODES for found in problems):
            return {name: () for name in gone if isinstance(says.get(name, b""), bytes)}
        suspects = Suspects(problems, self.problems.at(place))
        return {
            name: suspects.fresh or None
            for name in gone
            if not (isinstance(say := says.get(name), tuple) and suspects.still_hold(say))
        }

    def _update(self, place: Place, says: dict[str, Say], updates: Mapping[str, Say | None]) -> None:
        touched = self._touched
        for entity_id, say in updates.items():
            if say is None:
                says.pop(entity_id, None)
            else:
                says[entity_id] = say
            if touched.setdefault(entity_id, place) is not place:
                self._also_touched[entity_id].append(place)

    def _settle_touched(self, action: str = "") -> None:
        put, collection, entities = self._state.put, self._collection, self._entities
        noted, also_touched, says = self._noted, self._also_touched, self._says
        for entity_id, place in self._touched.items():
            say, entity = says[place].get(entity_id), entities.get(entity_id)
            if entity_id in also_touched:
                self._settle_contested(entity_id, [place, *also_touched[entity_id]], action)
            elif entity_id in noted:
                if len(claims := noted[entity_id]) == 1 and place in claims:
                    self._settle_alone(entity_id, place, say, action)
                else:
                    self._settle_contested(entity_id, [place], action)
            elif entity and entity.place != place:
                self._settle_contested(entity_id, [place], action)
            elif isinstance(say, bytes):
                put(collection, entity_id, say, place, action)
            else:
                self._settle_alone(entity_id, place, say, action)
        self._touched.clear()
        also_touched.clear()

    def _settle_alone(self, entity_id: str, place: Place, say: Say | None, action: str) -> None:
        """No other place has a claim to the id."""
        entity, claims = self._entities.get(entity_id), None
        if isinstance(say, bytes):
            self._state.put(self._collection, entity_id, say, place, action)
        elif say == "rejected" or (entity and say is not None):
            claims = _lone_hold(place, say)
        elif say is not None:  # There is nothing to hold.
            del self._says[place][entity_id]
        elif entity and self._keep_missing:
            claims = list[Claim]()
            self._kept[entity.place[:2]].add(entity_id)
        else:
            self._state.remove(self._collection, entity_id, action)
        self._state.note_claims(self._collection, entity_id, claims)

    def _contest(self, entity_id: str) -> Contest:
        """As the state has it, before the claims that are still to be settled."""
        if contest := self._contests.get(entity_id):
            return contest
        if (claims := self._noted.get(entity_id)) is not None:
            return Contest(((place, say_of(claim)) for place, claim in claims.items()), self._sources)
        entity = self._entities.get(entity_id)
        return Contest([(entity.place, entity.doc)] if entity else [], self._sources)

    def _settle_contested(self, entity_id: str, touched: list[Place], action: str) -> None:
        entity, contest = self._entities.get(entity_id), self._contest(entity_id)
        if entity:
            self._kept[entity.place[:2]].discard(entity_id)
        were_many = len(self._noted.get(entity_id, ())) > _FEW_CLAIMS
        for place in touched:
            contest.set(place, self._says[place].get(entity_id))
        for place in sorted(contest.unread) if contest.winner or not entity else ():
            del self._says[place][entity_id]
            contest.set(place, None)
            touched.append(place)
        self._disputes.update(entity_id, contest)
        self._contests.pop(entity_id, None)
        if len(contest.says) < 2:
            self._settle_alone(entity_id, *next(iter(contest.says.items()), (touched[0], None)), action)
            return
        if winner := contest.winner:
            self._state.put(self._collection, entity_id, winner[1], winner[0], action)
        if len(contest.says) > _FEW_CLAIMS:
            self._contests[entity_id] = contest
        if were_many:
            changed = [claim_of(place, contest.says.get(place)) for place in dict.fromkeys(touched)]
            self._state.amend_claims(self._collection, entity_id, changed)
        else:
            claims = [claim_of(place, contest.says[place]) for place in sorted(contest.says)]
            self._state.note_claims(self._collection, entity_id, claims)

    def _report(self, place: Place, problems: list[Problem]) -> None:
        """Each problem lists the entities that it holds."""
        says = self._says[place]
        unread = sorted(name for name, say in says.items() if isinstance(say, tuple)) if problems else []
        with_ids: list[Problem] = []
        for found in problems:
            ids = sorted({name for name in found.ids if name in self._entities})
            if found.code in _INCOMPLETE:
                ids, unread = unread, []
            with_ids.append(structs.replace(found, ids=ids))
        if self.problems.replace(place, with_ids) or says:
            self._files[place.source][place.tag].add(place.file)
        else:
            self._files[place.source][place.tag].discard(place.file)
            del self._says[place]
