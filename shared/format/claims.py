"""The claims that stand after a log's notes, for those ids whose claims aren't ordinary."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from .model import Claim, ClaimNote, Place, Problem


def place_of(item: Claim | Problem) -> Place:
    return Place(item.source, item.tag, item.file)


ClaimsToId = Mapping[Place, Claim]


def is_held(claims: ClaimsToId) -> bool:
    """Whether an entity with these claims keeps its last good value, since a record of it can't be read."""
    holds = [claim for claim in claims.values() if claim.hold]
    return bool(holds) and (len(holds) == len(claims) or holds[0].layer)


class ClaimBook:
    def __init__(self) -> None:
        self._claims: defaultdict[str, dict[str, dict[Place, Claim]]] = defaultdict(dict)

    def of(self, collection: str) -> Mapping[str, ClaimsToId]:
        return self._claims[collection]

    def apply(self, note: ClaimNote) -> None:
        book = self._claims[note.collection]
        if note.claims is None:
            for entity_id in (note.id, *note.more):
                book.pop(entity_id, None)
        elif note.amends:
            claims = book.setdefault(note.id, {})
            for claim in note.claims:
                if claim.hold or claim.doc:
                    claims[place_of(claim)] = claim
                else:
                    claims.pop(place_of(claim), None)
        else:
            # The ids share one dict. Only a long list is ever amended, and only a short one shared.
            shared = {place_of(claim): claim for claim in note.claims}
            book |= dict.fromkeys((note.id, *note.more), shared)

    def copy(self, collection: str, from_id: str, to_id: str) -> None:
        """What a note's `more` does, for one further id."""
        book = self._claims[collection]
        if from_id in book:
            book[to_id] = book[from_id]
        else:
            book.pop(to_id, None)

    def notes(self) -> Iterator[ClaimNote]:
        """Notes that give this book, in an order that doesn't depend on how it came about."""
        for collection, book in sorted(self._claims.items()):
            shared: dict[int, ClaimNote] = {}
            for entity_id, claims in sorted(book.items()):
                if note := shared.get(id(claims)):
                    note.more.append(entity_id)
                else:
                    shared[id(claims)] = ClaimNote(collection, entity_id, [*claims.values()])
            yield from shared.values()

    def held(self) -> Iterator[tuple[str, str, ClaimsToId]]:
        for collection, book in self._claims.items():
            yield from ((collection, name, claims) for name, claims in book.items() if is_held(claims))
