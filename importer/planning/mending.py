"""What a reconcile finds in a store's collections of entities."""

from msgspec import structs

from ...shared.format.model import Change, Place, RevisionHead
from ...shared.records.ids import stored_type
from ...shared.records.shapes import Shape
from ...shared.state.versions import Key
from ..stores.base import Position, Store, Stored, Write
from .documents import Documents
from .ownership import Past

_NOWHERE, _NO_REVISION = Place(""), RevisionHead("", "", None, "")


class Mending:
    def __init__(self, store: Store, position: Position, past: Past, documents: Documents) -> None:
        self._store = store
        self._position = position
        self._past = past
        self._documents = documents
        # By collection: the ids whose document is missing or differs.
        self.wrong: dict[str, set[str]] = {}
        self.removals: list[Change] = []
        self.copies: dict[str, int] = {}
        # Those that lack nothing but `_origin`.
        self._unmarked: set[Key] = set()
        # Those whose `_id` has the type of an earlier `id_type`.
        self._misplaced: dict[Key, Stored] = {}

    def compare(self, name: str, live: dict[str, Change]) -> None:
        store, entity, id_type = (
            self._store,
            self._documents.entity,
            self._documents.layout(name).shape.id_type,
        )
        wrong = self.wrong[name] = set(live)
        others: list[Stored] = []
        for stored in store.documents(name, self._position.log):
            change = live.get(stored.id)
            if change is None or (store.has_native_ids and stored.id_type != stored_type(stored.id, id_type)):
                # The application's own documents can be many, and only their ids matter.
                is_theirs = change is None and store.marking(stored.data) == "none"
                others.append(stored._replace(data=b"") if is_theirs else stored)
            elif store.encode(write := entity("replace", change)) == stored.data:
                wrong.remove(stored.id)
            elif store.holds(stored.data, write):
                if store.marking(stored.data) == "none":
                    self._unmarked.add((name, stored.id))
                else:
                    wrong.remove(stored.id)
        for stored in self._ours_among(name, others, live):
            if store.has_native_ids and stored.id_type != stored_type(stored.id, id_type):
                self._misplaced[name, stored.id] = stored
            else:
                self.removals.append(Change("remove", name, stored.id, _NOWHERE, b"", "", _NO_REVISION, 0))

    def _ours_among(self, name: str, found: list[Stored], live: dict[str, Change]) -> list[Stored]:
        store, settings = self._store, self._position.collections.get(name)
        markings = [store.marking(stored.data) if stored.data else "none" for stored in found]
        unmarked = {
            stored[:2]
            for stored, marking in zip(found, markings, strict=True)
            if marking == "none"
            and not (
                store.has_native_ids
                and settings
                and stored.id_type != stored_type(stored.id, settings.id_type)
            )
        }
        claimed = self._past.claim([(name, entity_id) for entity_id, _ in unmarked])
        old = [
            each.id
            for each, marking in zip(found, markings, strict=True)
            if marking == "old" and each.id not in live
        ]
        copies = self._past.copies(name, old, store.count(name, self._position.log)) if old else set[str]()
        self.copies[name] = len(copies)
        return [
            stored
            for stored, marking in zip(found, markings, strict=True)
            if (
                stored[:2] in unmarked and (name, stored.id) in claimed
                if marking == "none"
                else stored.id not in copies
            )
        ]

    def complete(self, writes: list[Write]) -> None:
        """A document moves to its new `_id` with the application's fields, and only then leaves the old."""
        for write in writes if self._unmarked or self._misplaced else ():
            key = (write.collection, write.id)
            if key in self._unmarked and write.mode == "replace":
                write.mode = "mark"
            elif key in self._misplaced and write.mode in ("insert", "adopt"):
                write.carried = self._misplaced[key].data
        for (name, entity_id), stored in self._misplaced.items():
            layout = structs.replace(self._documents.layout(name), shape=Shape(id_type=stored.id_type))
            writes.append(Write("remove", name, entity_id, layout=layout))
