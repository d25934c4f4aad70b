"""Several places' claims to one id."""

from collections.abc import Collection, Iterable
from typing import Literal, cast

import msgspec
from msgspec import Raw

from ...shared.format.model import Claim, Place
from ...shared.records.spool import Doc
from ...shared.records.storable import Storable
from .entities import Kept

# A record; a hold for the record that was rejected; or an `unread` hold, as the marks that it is for.
Say = Kept | Literal["rejected"] | tuple[str, ...]


def say_of(claim: Claim, *, merging: bool) -> Say:
    if not claim.doc:
        return claim.by if claim.hold == "unread" else "rejected"
    doc = bytes(claim.doc)
    if doc.startswith(b"[") and not merging:  # One file's layers, from before `merge` was switched off.
        doc = bytes(msgspec.json.decode(doc, type=list[Raw])[-1])
    return Storable(doc)


def claim_of(place: Place, say: Say | None) -> Claim:
    """None gives the claim that withdraws the place's."""
    source, tag, file = place
    if isinstance(say, Doc):
        return Claim(source, file, tag, doc=Raw(bytes(say)))
    return (
        Claim(source, file, tag, "unread", by=say)
        if isinstance(say, tuple)
        else Claim(source, file, tag, say)
    )


class Contest:
    """It is kept up to date claim by claim, so that an edit costs the same however many others there are."""

    def __init__(self, says: Iterable[tuple[Place, Say]], sources: Collection[str]) -> None:
        """The records of `sources` outrank the rest."""
        self._sources = sources
        self.says: dict[Place, Say] = {}
        self.unread: set[Place] = set()
        # Each distinct record with its number of places, for the lower rank and for the higher.
        self._docs: tuple[dict[Doc, int], dict[Doc, int]] = ({}, {})
        self._winner: Place | None = None
        for place, say in says:
            self.set(place, say)

    def _rank(self, place: Place) -> tuple[bool, Place]:
        return place.source in self._sources, place

    def set(self, place: Place, say: Say | None) -> None:
        docs = self._docs[place.source in self._sources]
        if isinstance(old := self.says.pop(place, None), Doc):
            docs[old] -= 1
            if not docs[old]:
                del docs[old]
        (self.unread.add if isinstance(say, tuple) else self.unread.discard)(place)
        if say is not None:
            self.says[place] = say
        if isinstance(say, Doc):
            docs[say] = docs.get(say, 0) + 1
            self._winner = max(place, self._winner or place, key=self._rank)
        elif place == self._winner:
            self._winner = max(self._live(), key=self._rank, default=None)

    def _live(self) -> list[Place]:
        return [place for place, say in self.says.items() if isinstance(say, Doc)]

    @property
    def winner(self) -> tuple[Place, Kept] | None:
        """The last record, by source, tag and path."""
        return self._winner and (self._winner, cast("Kept", self.says[self._winner]))

    @property
    def disputed_at(self) -> Place | None:
        """The winner, if a place of its rank has another record."""
        return self._winner if len(self._docs[True] or self._docs[False]) > 1 else None

    def rivals(self) -> list[str]:
        top = bool(self._docs[True])
        places = sorted(place for place in self._live() if (place.source in self._sources) == top)
        return [f"{f'{source}@{tag}' if tag else source}:{file}".rstrip(":") for source, tag, file in places]
