"""Which file has the say about each id of a mapped collection.

Changed files, a full read and a tag's own entities are all one operation: these files now hold these
records. A file that can't be read puts a hold on the ids it had. Of the records that claim an id the
last wins; with holds alone the entity stays as it is; with no claim it goes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath

from msgspec import Raw, structs

from ...shared.errors import UnstorableError
from ...shared.format.model import Claim, Hold, Problem
from ...shared.records.storable import Storable, storable
from ..digest import digest_of
from ..mapping.parsed import Parsed
from ..problems import FILE_CODES, NAMELESS_CODES, RECORD_CODES, problem, shared_id
from .entities import Place, State

Says = dict[str, Storable | Hold]

_MOST_SHARED_HOLDS = 10_000
# After these, a file may have more records than were read.
_INCOMPLETE = FILE_CODES | NAMELESS_CODES


class Claims:
    def __init__(
        self, state: State, collection: str, *, keep_missing: bool, sources: Collection[str] = ()
    ) -> None:
        """`sources` are those that the config still has for it. Their records outrank what others left."""
        self.sources = sources
        self._state = state
        self._collection = collection
        self._keep_missing = keep_missing
        self._entities = state.entities(collection)
        self._notes = state.claims(collection)
        self._says: defaultdict[Place, Says] = defaultdict(dict)
        self._problems: defaultdict[Place, list[str]] = defaultdict(list)
        # Source -> tag -> its files that have claims or problems.
        self._files: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        # The ids to settle, each with the first file that touched it, and any further files.
        self._touched: dict[str, Place] = {}
        self._also_touched: defaultdict[str, list[Place]] = defaultdict(list)
        self._restore()

    def _restore(self) -> None:
        for entity_id, entity in self._entities.items():
            if entity_id not in self._notes:
                self._says[entity.place][entity_id] = entity.doc
        for entity_id, claims in self._notes.items():
            for claim in claims:
                self._says[_place(claim)][entity_id] = claim.hold or Storable(bytes(claim.doc))
        for found in self._state.problems.values():
            if found.collection == self._collection and found.key != self._duplicate_key(found.record):
                self._problems[_place(found)].append(found.key)
        for place in (*self._says, *self._problems):
            self._files[place.source][place.tag].add(place.file)

    def tags_of(self, source: str) -> list[str]:
        """The tags under which the source has claims, problems, or entities kept after leaving their file."""
        kept = (self._entities[entity_id].place for entity_id, claims in self._notes.items() if not claims)
        tags = {tag for tag, files in self._files[source].items() if files}
        return sorted(
            tags if self._keep_missing else tags | {place.tag for place in kept if place.source == source}
        )

    def has_say(self, source: str) -> bool:
        scopes = self._files[source].items()
        return any(self._says.get(Place(source, tag, file)) for tag, files in scopes for file in files)

    def report_nothing_found(self, source: str, failure: Parsed) -> None:
        """The problem belongs to no file, and holds all that the source has."""
        for tag in self.tags_of(source) if self.has_say(source) else [""]:
            self.replace(source, tag, {"": failure}, full=True)

    def resolve_nothing_found(self) -> None:
        """One source has found records, which is enough for those that never had any."""
        for place in [place for place in self._problems if not place.file and not place.tag]:
            if not self.has_say(place.source):
                self.replace(place.source, "", {"": None}, full=False)

    def forget(self, source: str, unwanted: Callable[[str], bool] = lambda tag: True) -> None:
        """Withdraw the source's claims under these tags."""
        for tag in filter(unwanted, self.tags_of(source)):
            self.replace(source, tag, {}, full=True)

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
            for entity_id, claims in self._notes.items():
                if not claims and (place := self._entities[entity_id].place)[:2] == (source, tag):
                    self._touched.setdefault(entity_id, place)
        self._settle_touched()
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
        says, records, problems = self._says[place], parsed.records, list(parsed.problems)
        if parsed.absence and says:
            problems.append(problem("no-records", parsed.absence))
        known = says.get
        updates: dict[str, Storable | Hold | None] = {}
        for entity_id in [entity_id for entity_id, doc in records.items() if known(entity_id) != doc]:
            try:
                updates[entity_id] = storable(records[entity_id])
            except UnstorableError as error:
                updates[entity_id] = "rejected"
                problems.append(problem("unstorable", str(error), record=entity_id))
        incomplete = any(found.code in _INCOMPLETE for found in problems)
        if not says.keys() <= records.keys():
            gone = [entity_id for entity_id in says if entity_id not in records]
            updates |= dict.fromkeys(sorted(gone), "unread" if incomplete else None)
        if orphans:
            updates |= dict.fromkeys(sorted(set(orphans) - records.keys()), "unread")
        for found in problems:
            if found.code in RECORD_CODES and found.record and found.record not in records:
                updates[found.record] = "rejected"
        self._update(place, says, updates)
        return problems

    def _update(self, place: Place, says: Says, updates: dict[str, Storable | Hold | None]) -> None:
        touched = self._touched
        for entity_id, say in updates.items():
            if say is None:
                del says[entity_id]
            else:
                says[entity_id] = say
            if touched.setdefault(entity_id, place) is not place:
                self._also_touched[entity_id].append(place)

    def _settle_touched(self) -> None:
        put, collection, entities = self._state.put, self._collection, self._entities
        notes, also_touched, says = self._notes, self._also_touched, self._says
        for entity_id, place in self._touched.items():
            say, entity = says[place].get(entity_id), entities.get(entity_id)
            uncontested = entity_id not in notes and entity_id not in also_touched
            if uncontested and isinstance(say, bytes) and (entity is None or entity.place == place):
                put(collection, entity_id, say, place)
            else:
                self._settle(entity_id, place)
        self._touched, self._also_touched = {}, defaultdict(list)

    def _settle(self, entity_id: str, touched: Place) -> None:
        entity = self._entities.get(entity_id)
        places = {
            touched,
            *self._also_touched.get(entity_id, ()),
            *map(_place, self._notes.get(entity_id, ())),
        }
        claims: dict[Place, Storable | Hold] = {
            place: say
            for place in sorted(places | {entity.place} if entity else places)
            if (say := self._says.get(place, {}).get(entity_id))
        }
        live = {place: say for place, say in claims.items() if isinstance(say, bytes)}
        if live or entity is None:
            for place in [place for place, say in claims.items() if say == "unread"]:
                del claims[place], self._says[place][entity_id]
        rivals = {place: doc for place, doc in live.items() if place.source in self.sources} or live
        if rivals:
            self._state.put(self._collection, entity_id, rivals[max(rivals)], max(rivals))
        elif not claims and not self._keep_missing:
            self._state.remove(self._collection, entity_id)
        ordinary = len(claims) == len(live) == 1 or (not claims and entity_id not in self._entities)
        self._state.note_claims(
            self._collection, entity_id, None if ordinary else [*map(_claim, claims.items())]
        )
        self._report_rivals(entity_id, rivals)

    def _duplicate_key(self, entity_id: str | None) -> str:
        return digest_of(self._collection, entity_id)

    def _report_rivals(self, entity_id: str, live: dict[Place, Storable]) -> None:
        if len(set(live.values())) < 2:
            self._state.resolve(self._duplicate_key(entity_id))
            return
        names = [f"{source}@{tag}:{file}" if tag else f"{source}:{file}" for source, tag, file in live]
        # A problem's revision is the current source's, so its place should be too.
        place = max(live, key=lambda place: (place.source == self._state.source, place))
        self._state.report(
            self._duplicate_key(entity_id), shared_id(entity_id, names), place, self._collection
        )

    def _report(self, place: Place, problems: list[Problem]) -> None:
        says = self._says[place]
        unread = sorted(entity_id for entity_id, say in says.items() if say == "unread") if problems else []
        keys = self._keys(place, problems) if problems else []
        for key, found in zip(keys, problems, strict=True):
            ids = [found.record] if found.code in RECORD_CODES and found.record in self._entities else []
            if found.code in _INCOMPLETE:
                ids, unread = unread, []
            self._state.report(key, structs.replace(found, ids=ids), place, self._collection)
        for key in sorted(set(self._problems.pop(place, ())) - set(keys)):
            self._state.resolve(key)
        if keys:
            self._problems[place] = keys
        if keys or says:
            self._files[place.source][place.tag].add(place.file)
        else:
            self._files[place.source][place.tag].discard(place.file)
            del self._says[place]

    def _keys(self, place: Place, problems: list[Problem]) -> list[str]:
        """Without positions, so that a row which only shifts is not a new problem.

        A problem that release 1.0.0 opened has a key of another kind, which passes to its successor.
        """
        seen: Counter[object] = Counter()
        keys: list[str] = []
        for found in problems:
            identity = (self._collection, *place, found.code, found.code not in _INCOMPLETE and found.record)
            seen[identity] += 1
            keys.append(digest_of(*identity, seen[identity]))
        was_open = self._problems.get(place, [])
        taken = set(keys)
        older: defaultdict[str, list[str]] = defaultdict(list)
        for key in reversed(was_open):
            if key not in taken:
                older[self._state.problems[key].cause].append(key)
        return [
            older[found.cause].pop() if older[found.cause] and key not in self._state.problems else key
            for key, found in zip(keys, problems, strict=True)
        ]


def _place(item: Claim | Problem) -> Place:
    return Place(item.source, item.tag, item.file)


def _claim(item: tuple[Place, Storable | Hold]) -> Claim:
    (source, tag, file), say = item
    return Claim(source, file, tag, doc=Raw(say)) if isinstance(say, bytes) else Claim(source, file, tag, say)
