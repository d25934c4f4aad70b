"""Turning parsed files into claims: what each file of a collection supplies for each id.

Reading the changed files, reading all files and reading one tag's own entities are all the same operation:
these files now hold these records. A file that can't be read puts a hold on the ids that it had.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from itertools import compress, repeat
from operator import ne
from pathlib import PurePosixPath
from typing import cast

from msgspec import structs

from ...shared.errors import UnstorableError
from ...shared.format.model import Place, Problem
from ...shared.format.resolver import ClaimValue, MergeError, MergeRule, ResolutionRules, StorableDoc
from ...shared.records.spool import Doc
from ...shared.records.storable import Storable, are_plainly_storable, make_storable
from ..mapping.parsed import ParsedFile, VersionedRecords
from ..problems import (
    FILE_CODES,
    RECORD_CODES,
    UNIDENTIFIED_ROW_CODES,
    ProblemAggregator,
    RecordError,
    make_problem,
    make_record_problem,
)
from .claims_by_file import TrackedFiles
from .conflicts import ConflictResolver
from .disputes import is_dispute
from .entities import State
from .file_problems import FileProblems, UnidentifiedRows

# The most holds that new broken files may place when each of them holds every id of the deleted files.
_MAX_SHARED_HOLDS = 10_000
# A file with one of these problems may have records whose ids couldn't be read.
_INCOMPLETE_CODES = FILE_CODES | UNIDENTIFIED_ROW_CODES

# The new claim of one place to each of some ids. None withdraws a claim.
_ClaimUpdates = dict[str, ClaimValue | None]


def _combine_layers(combine: Callable[[list[bytes]], Storable], docs: list[bytes]) -> Storable:
    """Merge layers with a mapping's function, and turn its errors into the one that the resolver expects."""
    try:
        return combine(docs)
    except RecordError as error:
        raise MergeError(str(error), error.detail) from None
    except UnstorableError as error:
        raise MergeError(str(error)) from None


class CollectionClaims:
    """The claims and file problems of one collection, and the way in which readers change its entities.

    A mapping's reader passes parsed files to `replace_files`, and a handler's passes records to `save`.
    Both record the resulting changes in the state, under the revision that is being recorded.
    """

    def __init__(
        self,
        state: State,
        collection: str,
        *,
        keep_missing: bool = False,
        preferred_sources: Collection[str] = (),
        merge_rule: MergeRule | None = None,
    ) -> None:
        """The keyword arguments are the collection's ResolutionRules.

        The merge rule's `combine` may raise RecordError or UnstorableError.
        """
        self._state = state
        self._entities = state.entities(collection)
        self._redactor = state.redactors.get(collection)
        merge = merge_rule and merge_rule._replace(combine=partial(_combine_layers, merge_rule.combine))
        self._resolver = ConflictResolver(
            state, collection, ResolutionRules(preferred_sources, merge, keep_missing)
        )
        self._claims_by_file = self._resolver.claims_by_file
        # For each file whose claims are exactly the records last parsed from it, the token of that version.
        # If the next version follows that one, only its differences have to be looked at.
        self._version_tokens: dict[Place, object] = {}
        file_problems = [
            open_problem
            for open_problem in state.problems_of(collection)
            if open_problem.code != "missing-field" and not is_dispute(open_problem)
        ]
        self.problems = FileProblems(state, collection, file_problems)
        # A file with a problem and no claims must still be listed, so that a full read can close the problem.
        for place in self.problems.places:
            self._claims_by_file.load(place)

    def files_of(self, source: str, tag: str = "") -> TrackedFiles:
        """Return the paths of a source and tag that have claims or open problems."""
        return TrackedFiles(self._claims_by_file, self.problems.places, source, tag)

    def records_at(self, place: Place) -> dict[str, StorableDoc]:
        """Return the records that a place supplies, by id, including those that lost to another place's."""
        claims = self._claims_by_file[place]
        return {entity_id: value for entity_id, value in claims.items() if isinstance(value, Doc)}

    def has_claims(self, source: str) -> bool:
        """Return whether any place of the source has a claim."""
        return any(self._claims_by_file[place] for place in self._claims_by_file.places(source))

    def _tags_in_use(self, source: str, selects: Callable[[str], bool] = lambda tag: True) -> list[str]:
        """Return the selected tags under which the source has claims, problems, or kept entities to drop."""
        known_tags = {place.tag for place in self._claims_by_file.places(source)}
        tags = {tag for tag in known_tags if selects(tag) and self.files_of(source, tag)}
        tags.update(filter(selects, self._resolver.tags_kept_no_longer(source)))
        return sorted(tags)

    def report_nothing_found(self, source: str, failure: ParsedFile) -> None:
        """Record that the mapping finds no records in a source, and hold all the ids that the source had.

        `failure` carries the problem. It belongs to no file, so it is recorded under the empty path.
        """
        tags = self._tags_in_use(source) if self.has_claims(source) else [""]
        for tag in tags:
            self.replace_files(source, tag, {"": failure}, full=True)

    def resolve_nothing_found(self) -> None:
        """Close the `nothing-found` problem of each source without claims.

        Call this once some source has given records, since that shows that the mapping works.
        """
        for place in list(self.problems.places):
            if not place.file and not place.tag and not self.has_claims(place.source):
                self.replace_files(place.source, "", {"": None}, full=False)

    def withdraw_source(self, source: str, is_unwanted: Callable[[str], bool] = lambda tag: True) -> None:
        """Withdraw a source's claims and close its file problems, under each tag that is `unwanted`."""
        for tag in self._tags_in_use(source, is_unwanted):
            self.replace_files(source, tag, {}, full=True)

    def save(
        self, claims_by_place: Mapping[Place, Mapping[str, ClaimValue | None]], action: str = ""
    ) -> None:
        """Set the claims of some places to some ids, and record the resulting changes under `action`.

        The records must be known to be storable, and None withdraws a claim. After the last call for a
        revision, call `report_disputes`.
        """
        for place, claims in claims_by_place.items():
            old_value = self._claims_by_file[place].get
            changed: _ClaimUpdates = {
                entity_id: value for entity_id, value in claims.items() if old_value(entity_id) != value
            }
            self._resolver.update_claims(place, changed)
        self._resolver.resolve_pending(action)

    def report_disputes(self) -> None:
        """Open, update or close the problems for the ids whose dispute has begun, moved or ended."""
        self._resolver.disputes.report()

    def replace_files(
        self, source: str, tag: str, files: Mapping[str, ParsedFile | None], *, full: bool
    ) -> None:
        """Replace the claims and problems of some files with what was parsed, and record what that changes.

        `files` maps each path to its content, or to None if the file was deleted. With `full`, every other
        file of the source and tag counts as deleted too.
        """
        if full:
            files = {**dict.fromkeys(self.files_of(source, tag)), **files}
        inherited_ids = self._inherited_ids(source, tag, files)
        problems_by_place: dict[Place, list[Problem]] = {}
        # Deleted files come last, so that their removals follow the other changes in the log.
        for file, parsed in sorted(files.items(), key=lambda item: (item[1] is None, item[0])):
            place = Place(source, tag, file)
            problems_by_place[place] = self._replace_file(
                place, parsed or ParsedFile(), inherited_ids.get(file, [])
            )
        if full:
            self._resolver.reconsider(source, tag, files)
        self._resolver.resolve_pending()
        self.report_disputes()
        for place, problems in problems_by_place.items():
            self._report_file_problems(place, problems)

    def _inherited_ids(
        self, source: str, tag: str, files: Mapping[str, ParsedFile | None]
    ) -> dict[str, list[str]]:
        """Return, for each new file that can't be read in full, the ids of deleted files that it may contain.

        A file can be renamed and broken in one revision. Its ids must then be held, and not removed.
        """
        tracked = self.files_of(source, tag)
        broken_files = [
            file
            for file, parsed in sorted(files.items())
            if parsed
            and any(defect.code in _INCOMPLETE_CODES for defect in parsed.problems)
            and file not in tracked
        ]
        if not broken_files:
            return {}
        deleted = {
            file: self._claims_by_file[Place(source, tag, file)] for file in files if files[file] is None
        }
        deleted_ids = [entity_id for ids in deleted.values() for entity_id in ids]
        if len(broken_files) * len(deleted_ids) <= _MAX_SHARED_HOLDS:
            return dict.fromkeys(broken_files, deleted_ids)
        # When a whole folder moves, the log would grow with the square of its size. So each id is held by one
        # file only: the one with the same name as its old file, or else the first.
        broken_by_stem = {PurePosixPath(file).stem: file for file in broken_files}
        inherited: defaultdict[str, list[str]] = defaultdict(list)
        for file, ids in deleted.items():
            inherited[broken_by_stem.get(PurePosixPath(file).stem, broken_files[0])] += ids
        return inherited

    def _replace_file(self, place: Place, parsed: ParsedFile, inherited_ids: list[str]) -> list[Problem]:
        """Update the claims of one file from its parsed content, and return the problems that it has now."""
        old_claims = self._claims_by_file[place]
        records, problems = (
            self._redact(place, parsed) if self._redactor else (parsed.records, parsed.problems)
        )
        if parsed.no_records_cause and old_claims:
            problems = [
                *problems,
                make_problem("no-records", parsed.no_records_cause, detail=parsed.no_records_detail),
            ]
        delta = records if isinstance(records, VersionedRecords) else None
        last_token = self._version_tokens.pop(place, False)
        if delta is not None and delta.previous_token is last_token and not (problems or inherited_ids):
            updates, unstorable = self._changed_records(delta.changed, old_claims)
            updates |= dict.fromkeys(sorted(delta.removed))
        else:
            updates, unstorable = self._changed_records(records, old_claims)
            if inherited_ids or not old_claims.keys() <= records.keys():
                missing_ids = sorted(old_claims.keys() - records.keys())
                missing_ids += sorted(set(inherited_ids) - records.keys())
                updates |= (
                    self._hold_missing(place, missing_ids, problems)
                    if problems
                    else dict.fromkeys(missing_ids)
                )
        for defect in problems:
            if defect.code in RECORD_CODES:
                updates |= {entity_id: "rejected" for entity_id in defect.ids if entity_id not in records}
        if delta is not None and not (problems or unstorable):
            self._version_tokens[place] = delta.version_token
        self._resolver.update_claims(place, updates)
        return ProblemAggregator([*problems, *unstorable]).problems() if unstorable else problems

    def _redact(self, place: Place, parsed: ParsedFile) -> tuple[Mapping[str, bytes], list[Problem]]:
        """Return a file's records and problems without what the collection's redactions have erased."""
        redactor = self._redactor
        assert redactor
        records: dict[str, bytes] = {}
        for entity_id, doc in parsed.records.items():
            if redacted := redactor.redact_doc(entity_id, doc):
                records[entity_id] = redacted
        if not self._claims_by_file[place] and redactor.path_reveals_erased_id(place.file):
            return records, []  # Reporting a problem would put the path, and so a redacted id, in the log.
        return records, [*filter(None, map(redactor.redact_problem, parsed.problems))]

    def _changed_records(
        self, records: Mapping[str, bytes], old_claims: Mapping[str, ClaimValue]
    ) -> tuple[_ClaimUpdates, list[Problem]]:
        """Return the new claims for the records that differ from a file's old claims, and any new problems.

        A record that some store couldn't hold becomes a "rejected" hold, with an `unstorable` problem.
        """
        # This runs for every record of a file, so it avoids a loop in Python.
        differs = map(ne, map(old_claims.get, records), records.values()) if old_claims else repeat(True)
        changed = dict(compress(records.items(), differs))
        updates = cast("_ClaimUpdates", changed)
        unstorable: list[Problem] = []
        docs, keep = changed.values(), self._state.spool_if_needed
        if not (are_plainly_storable(docs) and self._state.spool.try_reserve(sum(map(len, docs)))):
            for entity_id, doc in changed.items():
                try:
                    updates[entity_id] = keep(make_storable(doc))
                except UnstorableError as error:
                    updates[entity_id] = "rejected"
                    unstorable.append(make_record_problem("unstorable", entity_id, str(error)))
        return updates, unstorable

    def _hold_missing(self, place: Place, missing_ids: list[str], problems: list[Problem]) -> _ClaimUpdates:
        """Return the new claims for the ids that a file with problems had and no longer shows.

        If the whole file is unreadable, they are all held. Otherwise an id is held only while a bad row
        without an id could be its record. An id whose hold stays the same is left out of the result.
        """
        old_claims = self._claims_by_file[place]
        if any(defect.code in FILE_CODES for defect in problems):
            # An inherited id has no claim here yet, and is held just like one that had a record.
            return {
                entity_id: () for entity_id in missing_ids if isinstance(old_claims.get(entity_id, b""), Doc)
            }
        bad_rows = UnidentifiedRows(problems, self.problems.at(place), rereading=self._state.is_rereading)
        rows_holding = cache(bad_rows.hold_reasons)
        updates: _ClaimUpdates = {}
        for entity_id in missing_ids:
            old_value = old_claims.get(entity_id)
            old_rows = old_value if isinstance(old_value, tuple) else ()
            new_rows = rows_holding(old_rows)
            if not old_rows or new_rows != old_rows:
                updates[entity_id] = new_rows or None
        return updates

    def _report_file_problems(self, place: Place, problems: list[Problem]) -> None:
        """Make these the open problems of a file, each with the ids of the entities that it holds."""
        claims = self._claims_by_file[place]
        unread_ids: list[str] = []
        if problems:
            unread_ids = sorted(entity_id for entity_id, value in claims.items() if isinstance(value, tuple))
        with_ids: list[Problem] = []
        for defect in problems:
            if defect.code in _INCOMPLETE_CODES:
                # The first such problem lists all the ids with an "unread" hold.
                held_ids = unread_ids
                unread_ids = []
            else:
                held_ids = sorted({entity_id for entity_id in defect.ids if entity_id in self._entities})
            with_ids.append(structs.replace(defect, ids=held_ids))
        has_open_problems = self.problems.replace(place, with_ids)
        if not has_open_problems:
            self._claims_by_file.drop_if_empty(place)
