"""Entities that no file gives any more: those that are held or kept.

Their values come from the order in which the log saw its sources, and from tags that may be gone, so reading
the history again needn't arrive at them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...shared.format.claims import ClaimsToId, is_held, place_of
from ...shared.format.model import Change, ClaimNote, Findings, RevisionHead
from ...shared.log.chain import Log
from ...shared.state.restore import fold_at
from ...shared.text import a_few, counted
from ..mapping.mapper import Mapper
from .rewriting import Rewriting


def _lasts(claims: ClaimsToId | None) -> bool:
    return claims is not None and (not claims or is_held(claims))


def _differing(rewriting: Rewriting, mappers: Mapping[str, Mapper]) -> Iterator[tuple[Change, ClaimsToId]]:
    """Each as the old log has it, where the new one has no live record for it either."""
    state, old = rewriting.state, fold_at(rewriting.past.log)
    book, troubled = old.ledger.findings()[1], {*map(place_of, state.problems.values())}
    for name, mapper in mappers.items():
        for entity_id, claims in book.of(name).items():
            if not _lasts(claims) or not (entity := old.entities[name].get(entity_id)):
                continue
            new, new_claims = state.entities(name).get(entity_id), state.claims(name).get(entity_id)
            if new or new_claims is not None:
                lasts = _lasts(new_claims)
            elif claims:
                lasts = all(place in troubled for place, claim in claims.items() if claim.hold)
            else:
                lasts = mapper.config.on_missing == "keep"
            if lasts and entity.owner in state.cursors and not (new and new.doc == entity.doc):
                yield entity, claims if new_claims is None else new_claims


def _fingerprint_then(log: Log, entity: Change) -> str | None:
    """Of the mapping that made the record. A base that packed many runs doesn't tell."""
    changelog = log.changelog(entity.run)
    base, cursor = changelog.header.base, changelog.trailer.sources.get(entity.owner)
    reading = (
        cursor.readings.get(entity.collection) if cursor and (not base or base.by == "rebuild") else None
    )
    return reading and reading.fingerprint


def restore_lasting(rewriting: Rewriting, mappers: Mapping[str, Mapper]) -> None:
    """A value from another mapping could have what is now ignored, so that is only reported."""
    state = rewriting.state
    by_source: defaultdict[str, list[tuple[Change, ClaimsToId]]] = defaultdict(list)
    unrestored: list[str] = []
    for entity, claims in _differing(rewriting, mappers):
        mapper = mappers[entity.collection]
        if _fingerprint_then(rewriting.past.log, entity) == mapper.fingerprint:
            by_source[entity.owner].append((entity, claims))
        elif len(mapper.sources) > 1 or entity.id not in state.entities(entity.collection):
            unrestored.append(f"{entity.collection} {entity.id}")
    for source, found in by_source.items():
        cursor = state.cursors[source]
        state.begin(RevisionHead(source, cursor.revision, cursor.commit, cursor.date, "carried"))
        notes = [ClaimNote(entity.collection, entity.id, [*claims.values()]) for entity, claims in found]
        state.repeat((entity for entity, _ in found), Findings(claims=notes))
        rewriting.writer.add_revision(even_if_empty=False)
    if unrestored:
        rewriting.result.findings.append(
            f"{counted(len(unrestored), 'held or kept entity', 'held or kept entities')} came out of the "
            f"history differently, or not at all: {a_few(unrestored)}. Look before importing."
        )
