"""Which file has the say about each id of a mapped collection.

Changed files, a full read and a tag's own entities are all one operation: these files now hold these
records. A file that can't be read puts a hold on the ids it had. Of the records that claim an id the
last wins; with holds alone the entity stays as it is; with no claim it goes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from msgspec import Raw

from ...shared.errors import UnstorableError
from ...shared.format.model import Claim, Hold, Problem
from ...shared.records.storable import Storable, storable
from ..digest import digest_of
from ..mapping.parsed import Flaw, Parsed, shared_id
from .entities import Place, Recorder

Says = dict[str, Storable | Hold]

_MOST_SHARED_HOLDS = 10_000


class Claims:
    def __init__(
        self, recorder: Recorder, collection: str, *, keep_missing: bool, sources: Collection[str] = ()
    ) -> None:
        """`sources` are those that the config still has for it. Their records outrank what others left."""
        self.sources = sources
        self._recorder = recorder
        self._collection = collection
        self._keep_missing = keep_missing
        self._entities = recorder.entities[collection]
        self._notes = recorder.notes[collection]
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
        for problem in self._recorder.problems.values():
            if problem.collection == self._collection and problem.key != self._duplicate_key(problem.record):
                self._problems[_place(problem)].append(problem.key)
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

    def sources_with_problem(self, file: str) -> list[str]:
        return [place.source for place in self._problems if place.file == file and not place.tag]

    def replace(self, source: str, tag: str, files: Mapping[str, Parsed | None], *, full: bool) -> None:
        """None stands for a deleted file. With `full`, so does every file that isn't given."""
        if full:
            files = {**dict.fromkeys(sorted(self._files[source][tag])), **files}
        orphans = self._orphans(source, tag, files)
        flaws: dict[Place, list[Flaw]] = {}
        for file, parsed in sorted(files.items(), key=lambda item: (item[1] is None, item[0])):
            place = Place(source, tag, file)
            flaws[place] = self._replace_file(place, parsed or Parsed(), orphans.get(file, []))
        if full and not self._keep_missing:
            for entity_id, claims in self._notes.items():
                if not claims and (place := self._entities[entity_id].place)[:2] == (source, tag):
                    self._touched.setdefault(entity_id, place)
        self._settle_touched()
        for place, found in flaws.items():
            self._report(place, found)

    def _orphans(self, source: str, tag: str, files: Mapping[str, Parsed | None]) -> dict[str, list[str]]:
        """New broken file -> the deleted files' ids, which it may have if a rename went wrong."""
        known = self._files[source][tag]
        heirs = [
            file
            for file, parsed in sorted(files.items())
            if parsed and file not in known and any(flaw.holds == "file" for flaw in parsed.flaws)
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

    def _replace_file(self, place: Place, parsed: Parsed, orphans: list[str]) -> list[Flaw]:
        says, records, flaws = self._says[place], parsed.records, list(parsed.flaws)
        if parsed.absence and says:
            flaws.append(Flaw(parsed.absence, holds="file"))
        known = says.get
        updates: dict[str, Storable | Hold | None] = {}
        for entity_id in [entity_id for entity_id, doc in records.items() if known(entity_id) != doc]:
            try:
                updates[entity_id] = storable(records[entity_id])
            except UnstorableError as error:
                updates[entity_id] = "rejected"
                flaws.append(Flaw(str(error), record=entity_id, holds="record"))
        incomplete = any(flaw.holds == "file" for flaw in flaws)
        if not says.keys() <= records.keys():
            gone = [entity_id for entity_id in says if entity_id not in records]
            updates |= dict.fromkeys(sorted(gone), "unread" if incomplete else None)
        if orphans:
            updates |= dict.fromkeys(sorted(set(orphans) - records.keys()), "unread")
        for flaw in flaws:
            if flaw.holds == "record" and flaw.record and flaw.record not in records:
                updates[flaw.record] = "rejected"
        self._update(place, says, updates)
        return flaws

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
        put, collection, entities = self._recorder.put, self._collection, self._entities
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
            self._recorder.put(self._collection, entity_id, rivals[max(rivals)], max(rivals))
        elif not claims and not self._keep_missing:
            self._recorder.remove(self._collection, entity_id)
        ordinary = len(claims) == len(live) == 1 or (not claims and entity_id not in self._entities)
        self._recorder.note(self._collection, entity_id, None if ordinary else [*map(_claim, claims.items())])
        self._report_rivals(entity_id, rivals)

    def _duplicate_key(self, entity_id: str | None) -> str:
        return digest_of(self._collection, entity_id)

    def _report_rivals(self, entity_id: str, live: dict[Place, Storable]) -> None:
        if len(set(live.values())) < 2:
            self._recorder.resolve(self._duplicate_key(entity_id))
            return
        names = [f"{source}@{tag}:{file}" if tag else f"{source}:{file}" for source, tag, file in live]
        # A problem's revision is the current source's, so its place should be too.
        place = max(live, key=lambda place: (place.source == self._recorder.source, place))
        self._recorder.report(
            self._problem(self._duplicate_key(entity_id), place, shared_id(entity_id, names), [])
        )

    def _report(self, place: Place, flaws: list[Flaw]) -> None:
        says = self._says[place]
        unread = sorted(entity_id for entity_id, say in says.items() if say == "unread") if flaws else []
        seen: Counter[object] = Counter()
        keys: list[str] = []
        for flaw in flaws:
            # Without positions, so that a row which only shifts is not a new problem.
            identity = (
                self._collection,
                *place,
                flaw.cause.partition(" (")[0],
                flaw.holds != "file" and flaw.record,
            )
            seen[identity] += 1
            keys.append(digest_of(*identity, seen[identity]))
            ids = [flaw.record] if flaw.holds == "record" and flaw.record in self._entities else []
            if flaw.holds == "file":
                ids, unread = unread, []
            self._recorder.report(self._problem(keys[-1], place, flaw, ids))
        for key in sorted(set(self._problems.pop(place, ())) - set(keys)):
            self._recorder.resolve(key)
        if keys:
            self._problems[place] = keys
        if keys or says:
            self._files[place.source][place.tag].add(place.file)
        else:
            self._files[place.source][place.tag].discard(place.file)
            del self._says[place]

    def _problem(self, key: str, place: Place, flaw: Flaw, ids: list[str]) -> Problem:
        return Problem(
            key=key,
            severity=flaw.severity,
            revision=self._recorder.revision,
            cause=flaw.cause,
            collection=self._collection,
            line=flaw.line,
            record=flaw.record,
            ids=ids,
            **place._asdict(),
        )


def _place(item: Claim | Problem) -> Place:
    return Place(item.source, item.tag, item.file)


def _claim(item: tuple[Place, Storable | Hold]) -> Claim:
    (source, tag, file), say = item
    return Claim(source, file, tag, doc=Raw(say)) if isinstance(say, bytes) else Claim(source, file, tag, say)
