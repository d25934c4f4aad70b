"""Changes -> each entity's last change. Extracting, importing, exporting and checkpoints all use it."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, takewhile

from ..format.model import Change, Place
from ..log.section import Section
from ..records.spool import Spool
from .checkpoint import Checkpoint
from .entry import Entry, Feeding
from .ledger import Ledger

# Changes that were overtaken are dropped once they weigh this much, and as much as the rest.
_LEAST_WASTE = 8_000_000
_BYTES_PER_CHANGE = 50


class Entities:
    """One collection: its changes since the checkpoint, over what that has."""

    def __init__(self, name: str, checkpoint: Checkpoint | None) -> None:
        self._name = name
        self._checkpoint = checkpoint if checkpoint and name in checkpoint.contents.collections else None
        # Id -> its last change, which can be a removal.
        self.recent: dict[str, Change] = {}
        # Id -> the runs since the checkpoint that changed it, before that change's own.
        self.earlier_runs: dict[str, list[int]] = {}

    def get(self, entity_id: str) -> Change | None:
        if change := self.recent.get(entity_id):
            return None if change.op == "remove" else change
        return self._checkpoint and self._checkpoint.get(self._name, entity_id)

    def __getitem__(self, entity_id: str) -> Change:
        if change := self.get(entity_id):
            return change
        raise KeyError(entity_id)

    def __contains__(self, entity_id: str) -> bool:
        return self.get(entity_id) is not None

    def changes(self, *, to_keep: bool = False) -> Iterator[Change]:
        """Those of the live entities, in no certain order."""
        recent = self.recent
        for group in self._checkpoint.groups(self._name, to_keep=to_keep) if self._checkpoint else ():
            yield from (change for change in group if change.id not in recent) if recent else group
        yield from (change for change in recent.values() if change.op != "remove")

    def unchanged_at(self, place: Place) -> list[Change]:
        """The checkpoint's entities there that haven't changed since."""
        found = self._checkpoint.at(self._name, place) if self._checkpoint else ()
        return [change for change in found if change.id not in self.recent]

    def knows_values(self, rules: bytes) -> bool:
        """Whether the checkpoint can find entities by their values under these unique indexes."""
        return self._checkpoint is not None and self._checkpoint.knows_values(self._name, rules)

    def unchanged_near(self, digests: Iterable[bytes]) -> Iterator[Change]:
        for group in self._checkpoint.near_values(self._name, digests) if self._checkpoint else ():
            yield from (change for change in group if change.id not in self.recent)

    def checkpointed_places(self, source: str, tag: str | None) -> Iterator[Place]:
        """In order. None stands for every tag."""
        places = (
            self._checkpoint.places_from(self._name, Place(source, tag or "")) if self._checkpoint else ()
        )
        return takewhile(lambda place: place.source == source and tag in (None, place.tag), places)

    def ever_ids(self) -> Iterator[str]:
        """Those of removed entities too. One can come twice."""
        pages = self._checkpoint.ids(self._name).all_pages() if self._checkpoint else ()
        return chain(chain.from_iterable(pages), self.recent)


class _ByCollection(dict[str, Entities]):
    def __init__(self, checkpoint: Checkpoint | None) -> None:
        self._checkpoint = checkpoint

    def __missing__(self, name: str) -> Entities:
        return self.setdefault(name, Entities(name, self._checkpoint))


class Fold:
    def __init__(self, spool: Spool, checkpoint: Checkpoint | None = None) -> None:
        self.spool = spool
        self.checkpoint = checkpoint
        self.ledger = Ledger(checkpoint)
        self.entities = _ByCollection(checkpoint)
        self._order: list[Change] = []
        self._waste = 0

    def read(self, sections: Iterable[Section], collections: Collection[str] | None = None) -> "Fold":
        """With `collections`, it takes in their entities and nothing else."""
        keep, add = self.spool.keep, self.add
        for section in sections:
            if collections is None:
                self.ledger.entries.append(entry := Entry.of(section))
                feeding = Feeding(entry)
            elif section.revision.counts.keys().isdisjoint(collections):
                continue
            else:
                feeding = None
            for batch in section.batches():
                if feeding:
                    feeding.see(batch)
                    self.ledger.fields.see(batch)
                for change in batch:
                    if collections is None or change.collection in collections:
                        change.doc = keep(change.doc)
                        add(change)
        return self

    def add(self, change: Change) -> None:
        """Its record is one that the spool has kept."""
        entities = self.entities[change.collection]
        old = entities.recent.get(change.id)
        entities.recent[change.id] = change
        self._order.append(change)
        if old:
            change.id = old.id
            if old.run != change.run:
                entities.earlier_runs.setdefault(old.id, []).append(old.run)
            size = len(old.doc) if type(old.doc) is bytes else 0
            self.spool.release(size)
            self._waste += size + _BYTES_PER_CHANGE
            if self._waste > _LEAST_WASTE and self._waste > len(self._order) * _BYTES_PER_CHANGE / 2:
                self.recent()

    def recent(self) -> list[Change]:
        """The last changes since the checkpoint, removals too, in their order."""
        if self._waste:
            entities, self._waste = self.entities, 0
            self._order = [last for last in self._order if entities[last.collection].recent[last.id] is last]
        return self._order

    def changes(self, *, to_keep: bool = False) -> Iterator[Change]:
        """Those of the live entities, in their order. A caller that holds on to many says `to_keep`."""
        for group in self.checkpoint.groups(to_keep=to_keep) if self.checkpoint else ():
            recent = self.entities[group[0].collection].recent
            yield from [change for change in group if change.id not in recent] if recent else group
        yield from (change for change in self.recent() if change.op != "remove")
