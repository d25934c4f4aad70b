"""What each place of a collection says about each id. A place is looked up when it is first asked about."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import cast

from ...shared.format.model import Place
from ...shared.state.fold import Entities
from .contest import Say


class Says(dict[Place, dict[str, Say]]):
    def __init__(self, entities: Entities, noted: Container[str]) -> None:
        """An id that isn't `noted` is claimed by its entity's place alone."""
        self._entities = entities
        self._noted = noted
        # Source -> tag -> its files that were looked up.
        self._files: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._recent: defaultdict[Place, dict[str, Say]] = defaultdict(dict)
        for entity_id, change in entities.recent.items():
            if change.op != "remove" and entity_id not in noted:
                self._recent[change.place][entity_id] = cast("Say", change.doc)
        for source, tag, file in self._recent:
            self._files[source][tag].add(file)

    def __missing__(self, place: Place) -> dict[str, Say]:
        says = self[place] = self._recent.pop(place, {})
        for change in self._entities.unchanged_at(place):
            if change.id not in self._noted:
                says[change.id] = cast("Say", change.doc)
        self._files[place.source][place.tag].add(place.file)
        return says

    def forget_if_silent(self, place: Place) -> None:
        if not self[place]:
            del self[place]
            self._files[place.source][place.tag].discard(place.file)

    def places(self, source: str, tag: str | None = None) -> Iterator[Place]:
        """Those that may have a say, each once. None stands for every tag."""
        tags = self._files[source]
        for each in [*tags] if tag is None else [tag]:
            yield from (Place(source, each, file) for file in tags[each])
        unseen = self._entities.checkpointed_places(source, tag)
        yield from (place for place in unseen if place.file not in tags[place.tag])
