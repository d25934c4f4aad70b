"""An index of a collection's claims by the file that makes them."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import cast

from ...shared.format.model import Place
from ...shared.format.resolver import ClaimValue
from ...shared.state.fold import FoldedCollection


class ClaimsByFile(dict[Place, dict[str, ClaimValue]]):
    """A dict from each place of one collection to what the place supplies for each id.

    A place is loaded from the entities when it is first looked up, so that a small run reads only a few pages
    of the checkpoint. An unknown place gives an empty dict, which the caller may fill.
    """

    def __init__(self, entities: FoldedCollection, noted_ids: Container[str]) -> None:
        """`noted_ids` are the ids whose claims the log has noted, and the caller adds those claims itself.

        Every other entity has exactly one claim: its own record, at its own place.
        """
        self._entities = entities
        self._noted_ids = noted_ids
        # By source and then by tag, the files that were loaded or have changed since the checkpoint.
        self._files: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        # The records that changed since the checkpoint, for the places that aren't loaded yet.
        self._recent: defaultdict[Place, dict[str, ClaimValue]] = defaultdict(dict)
        for entity_id, change in entities.recent.items():
            if change.op != "remove" and entity_id not in noted_ids:
                self._recent[change.place][entity_id] = cast("ClaimValue", change.doc)
        for source, tag, file in self._recent:
            self._files[source][tag].add(file)

    def __missing__(self, place: Place) -> dict[str, ClaimValue]:
        """Load a place's claims: its records that changed since the checkpoint, and those that didn't."""
        claims = self[place] = self._recent.pop(place, {})
        for change in self._entities.unchanged_at(place):
            if change.id not in self._noted_ids:
                claims[change.id] = cast("ClaimValue", change.doc)
        self._files[place.source][place.tag].add(place.file)
        return claims

    def load(self, place: Place) -> None:
        """Load a place now, from the entities as they are. From then on `places` includes it."""
        if place not in self:
            self.__missing__(place)

    def drop_if_empty(self, place: Place) -> None:
        """Forget a place if it has no claims."""
        if not self[place]:
            del self[place]
            self._files[place.source][place.tag].discard(place.file)

    def places(self, source: str, tag: str | None = None) -> Iterator[Place]:
        """Yield each place of a source that may have claims, once. A `tag` of None stands for every tag."""
        files_by_tag = self._files[source]
        tags = [*files_by_tag] if tag is None else [tag]
        for known_tag in tags:
            for file in files_by_tag[known_tag]:
                yield Place(source, known_tag, file)
        for place in self._entities.checkpointed_places(source, tag):
            if place.file not in files_by_tag[place.tag]:
                yield place
