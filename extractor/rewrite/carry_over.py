"""Copies into a rebuilt log what reading git again can't give.

That is the history of the sources and collections that aren't read again (`HistoryCarrier`), and the values
of the entities that no file gives any more (`restore_retained_entities`).
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import cast

from msgspec import structs

from ...shared.format.claims import ClaimsByPlace, NotedClaims, is_held, place_of
from ...shared.format.model import Change, ClaimNote, Findings, Place, Problem, RevisionHeader
from ...shared.format.resolver import ClaimValue, decode_claim
from ...shared.log.chain import Log
from ...shared.log.changelog import Section
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.restore import fold_at
from ...shared.text import format_list, pluralize
from ..mapping.mapper import Mapper
from ..state.claims import CollectionClaims
from ..state.disputes import is_dispute
from .log_rewrite import LogRewrite

# The action that each entity was changed under, by collection and id. It is empty if there was none.
_ActionsByEntity = dict[tuple[str, str], str]


class HistoryCarrier:
    """Copies the parts of the old log's revisions that a rebuild carries over instead of reading them again.

    A collection whose sources are all carried over is copied as it was. A collection is mixed if some of its
    sources are carried over and others are not. There, the carried sources' claims are resolved anew among
    themselves, since one of them may have lost to a record that is yet to be read again.
    """

    def __init__(
        self,
        rewrite: LogRewrite,
        is_carried: Callable[[str, str], bool],
        mixed_collections: Collection[str],
        claims: Callable[[str], CollectionClaims],
    ) -> None:
        """`is_carried` takes a source and a collection, which is empty for a handler's own problem.

        `claims` returns a collection's claims in the new state.
        """
        self._rewrite = rewrite
        self._state = rewrite.state
        self._is_carried = is_carried
        self._mixed = mixed_collections
        self._claims = claims
        # The entities and claims of the mixed collections in the old log, up to the last section seen.
        self._old_fold = Fold(Spool(rewrite.old.options.cache))
        self._old_claims = NotedClaims()
        # The claims that were last given to the new state, by collection and id.
        self._saved_claims: dict[tuple[str, str], dict[Place, ClaimValue]] = {}

    def carry(self, section: Section, *, whole_source: bool) -> None:
        """Write what is carried over of one old revision. Every section must be given, in order.

        `whole_source` says that the revision's source keeps its recorded revisions. Otherwise the revision is
        marked as `carried`, and is dropped if nothing of it is carried over.
        """
        revision = section.revision
        findings = section.findings()
        if not whole_source:
            revision = structs.replace(revision, kind="carried")
        self._rewrite.begin_revision(section.point, revision)
        touched: _ActionsByEntity = {}
        for batch in section.batches():
            self._state.record_again(self._split_changes(batch, touched), Findings())
        for note in findings.claims:
            if note.collection in self._mixed:
                self._old_claims.apply(note)
                for entity_id in (note.id, *note.more_ids):
                    touched.setdefault((note.collection, entity_id), "")
        self._save_mixed_claims(touched)
        self._state.record_again((), self._select_findings(findings, revision.source))
        self._rewrite.writer.write_revision(even_if_empty=whole_source)

    def _split_changes(self, changes: Iterable[Change], touched: _ActionsByEntity) -> Iterator[Change]:
        """Yield the changes to copy as they are. Add those of mixed collections to the fold and `touched`."""
        for change in changes:
            if change.collection in self._mixed:
                change.doc = self._old_fold.spool.keep(change.doc)
                self._old_fold.add(change)
                touched[change.collection, change.id] = change.action
            elif self._is_carried(change.owner, change.collection):
                yield change

    def _select_findings(self, findings: Findings, source: str) -> Findings:
        """Return the problems and claims to copy. A mixed collection's disputes and claims are made anew."""

        def is_copied(problem: Problem | None) -> bool:
            if problem is None or (problem.collection in self._mixed and is_dispute(problem)):
                return False
            return self._is_carried(problem.source, problem.collection)

        return Findings(
            [*filter(is_copied, findings.problems)],
            [key for key in findings.resolved if is_copied(self._state.problems.get(key))],
            [
                note
                for note in findings.claims
                if note.collection not in self._mixed and self._is_carried(source, note.collection)
            ],
        )

    def _carried_claims(self, collection: str, entity_id: str) -> dict[Place, ClaimValue]:
        """Return the carried sources' claims to an id, as the old log has them at the current section."""
        noted = self._old_claims.of_collection(collection).get(entity_id)
        claims: dict[Place, ClaimValue] = {}
        if noted is not None:
            claims = {place_of(claim): decode_claim(claim, merging=claim.layer) for claim in noted.values()}
        elif entity := self._old_fold.entities[collection].get(entity_id):
            # The log notes no claims if the entity's own file is the only claimant.
            claims = {entity.place: cast("ClaimValue", entity.doc)}
        return {place: claim for place, claim in claims.items() if self._is_carried(place.source, collection)}

    def _save_mixed_claims(self, touched: _ActionsByEntity) -> None:
        """Give the new state the carried claims to these entities, and withdraw the claims that have gone."""
        updates: defaultdict[tuple[str, str], defaultdict[Place, dict[str, ClaimValue | None]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        for (collection, entity_id), action in touched.items():
            claims = self._carried_claims(collection, entity_id)
            for place in {**self._saved_claims.get((collection, entity_id), {}), **claims}:
                updates[collection, action][place][entity_id] = claims.get(place)
            self._saved_claims[collection, entity_id] = claims
        for (collection, action), by_place in updates.items():
            self._claims(collection).save(by_place, action)
            self._claims(collection).report_disputes()


def restore_retained_entities(rewrite: LogRewrite, mappers: Mapping[str, Mapper]) -> None:
    """Give retained entities their values from the old log, in a `carried` revision for each source.

    An entity is retained if no file gives it any more, and a hold or `on_missing: keep` keeps it. Its value
    depends on the order in which the log saw its sources, and on tags that may be gone, so reading the
    history again needn't arrive at it.

    A value that another version of the mapping made could have a field that is now ignored, so it isn't
    restored. That is reported if the entity is gone, or if its collection has several sources.
    """
    state = rewrite.state
    by_source: defaultdict[str, list[tuple[Change, ClaimsByPlace]]] = defaultdict(list)
    unrestored: list[str] = []
    for entity, claims in _find_changed_retained(rewrite, mappers):
        mapper = mappers[entity.collection]
        if _original_fingerprint(rewrite.old.log, entity) == mapper.fingerprint:
            by_source[entity.owner].append((entity, claims))
        elif len(mapper.sources) > 1 or entity.id not in state.entities(entity.collection):
            unrestored.append(f"{entity.collection} {entity.id}")
    for source, retained in by_source.items():
        cursor = state.cursors[source]
        state.begin_revision(RevisionHeader(source, cursor.revision, cursor.commit, cursor.date, "carried"))
        notes = [ClaimNote(entity.collection, entity.id, [*claims.values()]) for entity, claims in retained]
        state.record_again((entity for entity, _ in retained), Findings(claims=notes))
        rewrite.writer.write_revision(even_if_empty=False)
    if unrestored:
        rewrite.result.findings.append(
            f"{pluralize(len(unrestored), 'held or kept entity', 'held or kept entities')} came out of the "
            f"history differently, or not at all: {format_list(unrestored)}. Look before importing."
        )


def _is_retained(claims: ClaimsByPlace | None) -> bool:
    """Return whether an entity is kept (it has no claims) or held. None stands for an ordinary entity."""
    return claims is not None and (not claims or is_held(claims))


def _find_changed_retained(
    rewrite: LogRewrite, mappers: Mapping[str, Mapper]
) -> Iterator[tuple[Change, ClaimsByPlace]]:
    """Yield each retained entity of the old log that the new state should retain too, but lacks or changed.

    The entity comes with its claims in the new state, or with its old claims if the new state notes none.
    """
    state = rewrite.state
    old_fold = fold_at(rewrite.old.log)
    _, old_claim_book = old_fold.ledger.findings()
    places_with_problems = {*map(place_of, state.problems.values())}
    for name, mapper in mappers.items():
        for entity_id, old_claims in old_claim_book.of_collection(name).items():
            if not _is_retained(old_claims):
                continue
            old = old_fold.entities[name].get(entity_id)
            if not old:
                continue
            new = state.entities(name).get(entity_id)
            new_claims = state.noted_claims(name).get(entity_id)
            if new or new_claims is not None:
                still_retained = _is_retained(new_claims)
            elif old_claims:
                holders = {place for place, claim in old_claims.items() if claim.hold}
                still_retained = holders <= places_with_problems
            else:
                still_retained = mapper.config.on_missing == "keep"
            if still_retained and old.owner in state.cursors and not (new and new.doc == old.doc):
                yield old, old_claims if new_claims is None else new_claims


def _original_fingerprint(log: Log, entity: Change) -> str | None:
    """Return the fingerprint of the mapping that made the entity's value, or None if the log doesn't tell.

    A base from `compact` or `redact` doesn't tell, since it packs runs that may have had different mappings.
    """
    changelog = log.changelog(entity.run)
    base = changelog.header.base
    cursor = changelog.trailer.sources.get(entity.owner)
    if not cursor or (base and base.command != "rebuild"):
        return None
    reader_state = cursor.reader_states.get(entity.collection)
    return reader_state and reader_state.fingerprint
