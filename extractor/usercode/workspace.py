"""What user code has saved. It stays apart from the state until it is taken in, and can be taken back."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, MutableMapping
from collections.abc import Set as AbstractSet
from contextlib import contextmanager
from typing import Any, cast

from msgspec import Struct

from ...shared.records.settings import Settings, WriterKind
from ...shared.records.storable import Storable
from ..state.entities import Kept, State
from ..state.result import ExtractResult


class Edit(Struct, gc=False):
    collection: str
    id: str
    # None for a deletion.
    doc: Kept | None
    action: str
    before: Kept | None


class _Index:
    """The ids by one field's value. It catches up when it is asked, with the ids that changed meanwhile."""

    def __init__(self, model: object, ids: Iterable[str]) -> None:
        self.model = model
        self.stale = set(ids)
        self._values: dict[str, Hashable] = {}
        self._ids: defaultdict[Hashable, set[str]] = defaultdict(set)

    def find(self, docs: MutableMapping[str, Kept], read: Callable[[bytes], Any], value: Any) -> set[str]:
        for entity_id in list(self.stale):
            if entity_id in self._values:
                self._ids[self._values.pop(entity_id)].discard(entity_id)
            if entity_id in docs:
                self._values[entity_id] = key = _key(read(bytes(docs[entity_id])))
                self._ids[key].add(entity_id)
            self.stale.remove(entity_id)
        return self._ids.get(_key(value), set())


def _key(value: Any) -> Hashable:
    """Equal values have equal keys. Those that can't be hashed share one."""
    try:
        hash(value := frozenset(cast("set[Any]", value)) if isinstance(value, set) else value)
    except TypeError:
        return _Index
    return value


class Shelf:
    """One collection, as user code sees it."""

    def __init__(self, docs: MutableMapping[str, Kept]) -> None:
        self.docs = docs
        self._indexes: dict[str, _Index] = {}

    def set(self, entity_id: str, doc: Kept | None) -> None:
        if doc is None:
            del self.docs[entity_id]
        else:
            self.docs[entity_id] = doc
        for index in self._indexes.values():
            index.stale.add(entity_id)

    def candidates(
        self, model: object, field: str, read: Callable[[bytes], Any], value: Any
    ) -> AbstractSet[str]:
        """The ids whose field may equal the value. `read` gives a record's, as the model sees it."""
        if field not in self._indexes or self._indexes[field].model is not model:
            self._indexes[field] = _Index(model, self.docs)
        return self._indexes[field].find(self.docs, read, value)


class Workspace:
    def __init__(
        self, state: State, writer: WriterKind, saved_before: Callable[[str], MutableMapping[str, Kept]]
    ) -> None:
        """`saved_before` gives the records that a collection starts with."""
        self.lock = threading.RLock()
        self.writer: WriterKind = writer
        self.edits: list[Edit] = []
        self.settings: dict[str, Settings] = {}
        self.saves: Counter[str] = Counter()
        self._state = state
        self._saved_before = saved_before
        self._shelves: dict[str, Shelf] = {}

    def settings_of(self, collection: str) -> Settings | None:
        return self.settings.get(collection) or self._state.settings.get(collection)

    def declare(self, collection: str, settings: Settings) -> None:
        if settings != self.settings_of(collection):
            self._state.check_settings(self.settings | {collection: settings})
            self.settings[collection] = settings

    def shelf(self, collection: str) -> Shelf:
        if collection not in self._shelves:
            self._shelves[collection] = Shelf(self._saved_before(collection))
        return self._shelves[collection]

    def last_saved(self, collection: str, entity_id: str) -> bytes | None:
        """A handler that starts over has empty shelves, but the log still has what it saved."""
        doc = self._shelves[collection].docs.get(entity_id)
        if doc is None and (entity := self._state.entities(collection).get(entity_id)):
            return bytes(entity.doc)
        return None if doc is None else bytes(doc)

    def edit(self, collection: str, entity_id: str, doc: Storable | None, action: str) -> None:
        shelf = self._shelves[collection]
        if doc and (redactor := self._state.redactors.get(collection)):
            doc = redactor.stored_doc(entity_id, doc)
        if doc != (before := shelf.docs.get(entity_id)):
            shelf.set(entity_id, kept := doc and self._state.keep(doc))
            self.edits.append(Edit(collection, entity_id, kept, action, before))

    @contextmanager
    def all_or_nothing(self) -> Generator[None]:
        """An exception takes back what was done inside the block."""
        edits, settings = len(self.edits), dict(self.settings)
        try:
            yield
        except BaseException:
            self.settings = settings
            while len(self.edits) > edits:
                edit = self.edits.pop()
                self._shelves[edit.collection].set(edit.id, edit.before)
            raise

    def hand_over(self, result: ExtractResult) -> list[Edit]:
        """Declare the settings to the state, and return the edits since the last call."""
        if self.settings:
            self._state.declare(self.settings)
        for collection, saves in self.saves.items():
            result.collections[collection]["processed"] += saves
        edits, self.edits, self.settings, self.saves = self.edits, [], {}, Counter()
        return edits
