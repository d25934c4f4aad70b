"""Replaying the claim notes of a log, to learn the current claims to each id.

In the ordinary case, an entity's own place supplies its record and no other place has a claim. The log notes
an id's claims in every other case.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from .model import Claim, ClaimNote, Place, Problem

# The claims to one id. It is empty for an entity that only `on_missing: keep` retains.
ClaimsByPlace = Mapping[Place, Claim]


def place_of(item: Claim | Problem) -> Place:
    return Place(item.source, item.tag, item.file)


def is_held(claims: ClaimsByPlace) -> bool:
    """Return whether an entity with these claims keeps its last good value.

    It does if every claim is a hold. If the claims are layers, one hold is enough.
    """
    holds = [claim for claim in claims.values() if claim.hold]
    return bool(holds) and (len(holds) == len(claims) or holds[0].layer)


class NotedClaims:
    """The claims that result from a series of claim notes, by collection and id.

    An id in the ordinary case has no entry.
    """

    def __init__(self) -> None:
        self._claims: defaultdict[str, dict[str, dict[Place, Claim]]] = defaultdict(dict)

    def of_collection(self, collection: str) -> Mapping[str, ClaimsByPlace]:
        """Return a collection's claims by id, as a live view that later notes update."""
        return self._claims[collection]

    def apply(self, note: ClaimNote) -> None:
        """Drop, amend or replace the claims to the note's ids.

        A note whose `claims` is None makes its ids ordinary again. One with `amends` lists only the claims
        that changed, and a claim with neither a hold nor a record is then withdrawn.
        """
        by_id = self._claims[note.collection]
        if note.claims is None:
            for entity_id in (note.id, *note.more_ids):
                by_id.pop(entity_id, None)
        elif note.amends:
            claims = by_id.setdefault(note.id, {})
            for claim in note.claims:
                if claim.hold or claim.doc:
                    claims[place_of(claim)] = claim
                else:
                    claims.pop(place_of(claim), None)
        else:
            # Sharing the dict is safe: only long lists of claims are amended, and their notes have one id.
            shared = {place_of(claim): claim for claim in note.claims}
            by_id |= dict.fromkeys((note.id, *note.more_ids), shared)

    def copy_claims(self, collection: str, from_id: str, to_id: str) -> None:
        """Give `to_id` the same claims as `from_id`, as if one note had listed both ids."""
        by_id = self._claims[collection]
        if from_id in by_id:
            by_id[to_id] = by_id[from_id]
        else:
            by_id.pop(to_id, None)

    def notes(self) -> Iterator[ClaimNote]:
        """Yield notes that recreate the current claims, sorted by collection and id.

        Ids that got their claims from one note share a note again.
        """
        for collection, by_id in sorted(self._claims.items()):
            notes_by_identity: dict[int, ClaimNote] = {}
            for entity_id, claims in sorted(by_id.items()):
                if note := notes_by_identity.get(id(claims)):
                    note.more_ids.append(entity_id)
                else:
                    notes_by_identity[id(claims)] = ClaimNote(collection, entity_id, [*claims.values()])
            yield from notes_by_identity.values()

    def held(self) -> Iterator[tuple[str, str, ClaimsByPlace]]:
        """Yield the collection, the id and the claims of each held id, whether or not it has an entity."""
        for collection, by_id in self._claims.items():
            for entity_id, claims in by_id.items():
                if is_held(claims):
                    yield collection, entity_id, claims
