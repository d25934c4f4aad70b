"""What each file of a collection says about each id.

Changed files, a full read and a tag's own entities are all one operation: these files now hold these
records. A file that can't be read puts a hold on the ids it had.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import compress, repeat
from operator import ne
from pathlib import PurePosixPath
from typing import cast

from msgspec import structs

from ...shared.errors import UnstorableError
from ...shared.format.model import Place, Problem
from ...shared.records.spool import Doc
from ...shared.records.storable import are_plainly_storable, storable
from ..mapping.parsed import Parsed, Succeeding
from ..problems import FILE_CODES, NAMELESS_CODES, RECORD_CODES, Tally, problem, rejection
from .contest import Say
from .disputes import is_dispute
from .entities import Kept, State
from .file_problems import FileProblems, Suspects
from .layers import Layering
from .says import Says
from .settling import Settler

_MOST_SHARED_HOLDS = 10_000
# After these, a file may have more records than were read.
_INCOMPLETE = FILE_CODES | NAMELESS_CODES


class FilesWithSay:
    """The files of one source and tag that have claims or problems. Only a walk looks at them all."""

    def __init__(self, says: Says, problems: FileProblems, source: str, tag: str) -> None:
        self._says = says
        self._problems = problems
        self._scope = (source, tag)

    def __contains__(self, file: str) -> bool:
        place = Place(*self._scope, file)
        return bool(self._says[place]) or place in self._problems.places

    def __iter__(self) -> Iterator[str]:
        return (place.file for place in self._says.places(*self._scope) if place.file in self)

    def __bool__(self) -> bool:
        return any(True for _ in self)


class Claims:
    def __init__(
        self,
        state: State,
        collection: str,
        *,
        keep_missing: bool = False,
        sources: Collection[str] = (),
        layering: Layering | None = None,
    ) -> None:
        """`sources` are those that the config still has for it. Their records outrank what others left."""
        self._state = state
        self._entities = state.entities(collection)
        # The version of each file whose records are just what its place says.
        self._versions: dict[Place, object] = {}
        self._redactor = state.redactors.get(collection)
        self._settler = Settler(state, collection, sources, layering, keep_missing=keep_missing)
        self._says = self._settler.says
        own = [
            found
            for found in state.problems_of(collection)
            if found.code != "missing-field" and not is_dispute(found)
        ]
        self.problems = FileProblems(state, collection, own)
        for place in self.problems.places:
            self._says[place]  # From now on it is among the places.

    def files_of(self, source: str, tag: str = "") -> "FilesWithSay":
        return FilesWithSay(self._says, self.problems, source, tag)

    def records_at(self, place: Place) -> dict[str, Kept]:
        return {name: say for name, say in self._says[place].items() if isinstance(say, Doc)}

    def has_say(self, source: str) -> bool:
        return any(self._says[place] for place in self._says.places(source))

    def _tags_of(self, source: str, wanted: Callable[[str], bool] = lambda tag: True) -> list[str]:
        """The tags under which the source has claims, problems, or entities that are kept no longer."""
        tags = {tag for tag in {place.tag for place in self._says.places(source)} if wanted(tag)}
        tags = {tag for tag in tags if self.files_of(source, tag)}
        return sorted(tags | set(filter(wanted, self._settler.tags_kept_no_longer(source))))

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
        for tag in self._tags_of(source, unwanted):
            self.replace(source, tag, {}, full=True)

    def save(self, says: Mapping[Place, Mapping[str, Say | None]], action: str = "") -> None:
        """Records that were vouched for, in order; None withdraws one. `report_disputes` follows the last."""
        for place, docs in says.items():
            known = self._says[place].get
            self._settler.update(place, {name: doc for name, doc in docs.items() if known(name) != doc})
        self._settler.settle(action)

    def report_disputes(self) -> None:
        self._settler.disputes.report()

    def replace(self, source: str, tag: str, files: Mapping[str, Parsed | None], *, full: bool) -> None:
        """None stands for a deleted file. With `full`, so does every file that isn't given."""
        if full:
            files = {**dict.fromkeys(self.files_of(source, tag)), **files}
        orphans = self._orphans(source, tag, files)
        problems: dict[Place, list[Problem]] = {}
        for file, parsed in sorted(files.items(), key=lambda item: (item[1] is None, item[0])):
            place = Place(source, tag, file)
            problems[place] = self._replace_file(place, parsed or Parsed(), orphans.get(file, []))
        if full:
            self._settler.reconsider(source, tag, files)
        self._settler.settle()
        self.report_disputes()
        for place, found in problems.items():
            self._report(place, found)

    def _orphans(self, source: str, tag: str, files: Mapping[str, Parsed | None]) -> dict[str, list[str]]:
        """New broken file -> the deleted files' ids, which it may have if a rename went wrong."""
        known = self.files_of(source, tag)
        heirs = [
            file
            for file, parsed in sorted(files.items())
            if parsed and any(found.code in _INCOMPLETE for found in parsed.problems) and file not in known
        ]
        deleted = {
            file: self._says[Place(source, tag, file)] for file in files if heirs and files[file] is None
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
        if redactor := self._redactor:
            records = {name: left for name, doc in records.items() if (left := redactor.doc(name, doc))}
            problems = (
                []
                if not says and redactor.names_file(place.file)
                else [*filter(None, map(redactor.problem, problems))]
            )
        if parsed.absence and says:
            problems = [*problems, problem("no-records", parsed.absence, detail=parsed.absence_detail)]
        version, last = records if isinstance(records, Succeeding) else None, self._versions.pop(place, False)
        if version is not None and version.follows is last and not (problems or orphans):
            updates, unstorable = self._changed(version.changed, says)
            updates |= dict.fromkeys(sorted(version.removed))
        else:
            updates, unstorable = self._changed(records, says)
            if orphans or not says.keys() <= records.keys():
                gone = [*sorted(says.keys() - records.keys()), *sorted(set(orphans) - records.keys())]
                updates |= self._holds(place, gone, problems) if problems else dict.fromkeys(gone)
        for found in problems:
            if found.code in RECORD_CODES:
                updates |= {name: "rejected" for name in found.ids if name not in records}
        if version is not None and not (problems or unstorable):
            self._versions[place] = version.token
        self._settler.update(place, updates)
        return Tally([*problems, *unstorable]).problems() if unstorable else problems

    def _changed(
        self, records: Mapping[str, bytes], says: Mapping[str, Say]
    ) -> tuple[dict[str, Say | None], list[Problem]]:
        """The records that differ from what their file said before, once they are vouched for."""
        differ = map(ne, map(says.get, records), records.values()) if says else repeat(True)
        changed = dict(compress(records.items(), differ))
        updates = cast("dict[str, Say | None]", changed)
        unstorable: list[Problem] = []
        docs, keep = changed.values(), self._state.keep
        if not (are_plainly_storable(docs) and self._state.spool.takes(sum(map(len, docs)))):
            for entity_id, doc in changed.items():
                try:
                    updates[entity_id] = keep(storable(doc))
                except UnstorableError as error:
                    updates[entity_id] = "rejected"
                    unstorable.append(rejection("unstorable", entity_id, str(error)))
        return updates, unstorable

    def _holds(self, place: Place, gone: list[str], problems: list[Problem]) -> dict[str, Say | None]:
        """What becomes of the ids that a file with problems had, and doesn't show now."""
        says = self._says[place]
        if any(found.code in FILE_CODES for found in problems):
            return {name: () for name in gone if isinstance(says.get(name, b""), Doc)}
        hold = cache(Suspects(problems, self.problems.at(place), rereading=self._state.rereading).hold)
        reasons = ((name, say if isinstance(say := says.get(name), tuple) else ()) for name in gone)
        return {
            name: hold(so_far) or None for name, so_far in reasons if not so_far or hold(so_far) != so_far
        }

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
        if not self.problems.replace(place, with_ids):
            self._says.forget_if_silent(place)
