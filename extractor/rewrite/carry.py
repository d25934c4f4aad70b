"""Carrying over, into a rebuilt log, the part of the past that git can't give again."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import cast

from msgspec import structs

from ...shared.format.claims import ClaimBook, place_of
from ...shared.format.model import Change, Findings, Place, Problem
from ...shared.log.section import Section
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ..state.claims import Claims
from ..state.contest import Say, say_of
from ..state.disputes import is_dispute
from ..state.entities import State
from .rewriting import Rewriting

# Takes a source and a collection, which is empty for a handler's own problem.
IsCarried = Callable[[str, str], bool]


class Carrying:
    """A collection that only carried sources have fed is repeated as it was.

    In a `mixed` one, the carried sources' claims are settled anew among themselves, since one of them may
    have lost to a record that is yet to be read again.
    """

    def __init__(
        self,
        rewriting: Rewriting,
        is_carried: IsCarried,
        mixed: Collection[str],
        claims: Callable[[str], Claims],
    ) -> None:
        self._rewriting = rewriting
        self._state: State = rewriting.state
        self._is_carried = is_carried
        self._mixed = mixed
        self._claims = claims
        # The old state of the mixed collections, and what was last passed on of each id.
        self._old, self._old_book = Fold(Spool(rewriting.past.terms.cache)), ClaimBook()
        self._passed_on: dict[tuple[str, str], dict[Place, Say]] = {}

    def carry(self, section: Section, *, whole_source: bool) -> None:
        """Of a source that is read again, a revision is kept only for what it carries, and aside."""
        revision, findings = section.revision, section.findings()
        self._rewriting.begin_revision(
            section.point, revision if whole_source else structs.replace(revision, aside="carried")
        )
        touched: dict[tuple[str, str], str] = {}
        for batch in section.batches():
            self._state.repeat((change for change in batch if self._is_repeated(change, touched)), Findings())
        for note in (note for note in findings.claims if note.collection in self._mixed):
            self._old_book.apply(note)
            for name in (note.id, *note.more):
                touched.setdefault((note.collection, name), "")
        self._settle(touched)
        self._state.repeat((), self._carried(findings, revision.source))
        self._rewriting.writer.add_revision(even_if_empty=whole_source)

    def _is_repeated(self, change: Change, touched: dict[tuple[str, str], str]) -> bool:
        if change.collection not in self._mixed:
            return self._is_carried(change.owner, change.collection)
        change.doc = self._old.spool.keep(change.doc)
        self._old.add(change)
        touched[change.collection, change.id] = change.action
        return False

    def _carried(self, findings: Findings, source: str) -> Findings:
        def is_repeated(found: Problem | None) -> bool:
            """A mixed collection's disputes are found anew."""
            if found is None or (found.collection in self._mixed and is_dispute(found)):
                return False
            return self._is_carried(found.source, found.collection)

        return Findings(
            [*filter(is_repeated, findings.problems)],
            [key for key in findings.resolved if is_repeated(self._state.problems.get(key))],
            [
                note
                for note in findings.claims
                if note.collection not in self._mixed and self._is_carried(source, note.collection)
            ],
        )

    def _says(self, collection: str, entity_id: str) -> dict[Place, Say]:
        """Those of the carried sources, as the old log has them by now."""
        if (claims := self._old_book.of(collection).get(entity_id)) is not None:
            says: dict[Place, Say] = {
                place_of(claim): say_of(claim, merging=claim.layer) for claim in claims.values()
            }
        else:
            entity = self._old.entities[collection].get(entity_id)
            says = {entity.place: cast("Say", entity.doc)} if entity else {}
        return {place: say for place, say in says.items() if self._is_carried(place.source, collection)}

    def _settle(self, touched: dict[tuple[str, str], str]) -> None:
        updates: defaultdict[tuple[str, str], defaultdict[Place, dict[str, Say | None]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        for (collection, entity_id), action in touched.items():
            says = self._says(collection, entity_id)
            for place in {**self._passed_on.get((collection, entity_id), {}), **says}:
                updates[collection, action][place][entity_id] = says.get(place)
            self._passed_on[collection, entity_id] = says
        for (collection, action), by_place in updates.items():
            self._claims(collection).save(by_place, action)
            self._claims(collection).report_disputes()
