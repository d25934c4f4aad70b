"""With `merge`, the claims to an id are its layers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from msgspec import structs

from ...shared.errors import UnstorableError
from ...shared.format.model import Claim, Place, Problem
from ...shared.records.spool import Doc
from ...shared.records.storable import Storable
from ..problems import RecordError, rejection
from .contest import Say, claim_of


class Stack(NamedTuple):
    # None where the entity's own file is the only layer, and is the entity as it stands.
    claims: list[Claim] | None
    # The top layer's.
    place: Place
    # None while a layer is held, or the layers don't fit. Without one of them it would be another entity.
    doc: Storable | None = None
    misfit: Problem | None = None


class Layering(NamedTuple):
    rank: Callable[[Place], Any]
    # Takes the records from the bottom up.
    combine: Callable[[list[bytes]], Storable]

    def stack(self, entity_id: str, says: Mapping[Place, Say]) -> Stack:
        places = sorted(says, key=self.rank)
        claims = [structs.replace(claim_of(place, says[place]), layer=True) for place in places]
        docs = [bytes(say) for place in places if isinstance(say := says[place], Doc)]
        if len(docs) < len(places):
            return Stack(claims, places[-1])
        try:
            doc = self.combine(docs)
        except (RecordError, UnstorableError) as error:
            claims[-1].hold = "rejected"
            cause, detail = f"once merged, {error}", getattr(error, "detail", "")
            misfit = rejection("bad-merge", entity_id, cause, detail)
            return Stack(claims, places[-1], misfit=misfit)
        return Stack(None if docs == [doc] else claims, places[-1], doc)
