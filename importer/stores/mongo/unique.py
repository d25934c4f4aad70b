"""Writing under unique indexes, where one document's value can pass to another."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from random import getrandbits
from typing import Any, NamedTuple, cast

import bson
from msgspec import structs
from pymongo.collection import Collection
from pymongo.database import Database

from ....shared.memory import batched
from ....shared.records.bson_documents import id_text
from ....shared.records.fields import is_mapping
from ....shared.records.paths import assigned, paths
from ....shared.records.storable import decode, encode
from ..base import Batch, ValueTakenError, Write
from . import documents
from .client import Connection, Document
from .sizing import indexed_values

_WRITES_PER_QUERY = 50
# More than one document can match only where a list is indexed.
_MOST_HOLDERS = 1000
_ANY_DATE = documents.RAW.with_options(document_class=dict)

# A collection and an `_id`.
Key = tuple[str, Hashable]


class UniqueIndex(NamedTuple):
    connection: Connection
    collection: Collection[Document]
    name: str
    spec: Document

    def _values(self, data: bytes) -> dict[str, list[Any]]:
        document = cast("Any", bson).decode(data, _ANY_DATE)
        return {field: indexed_values(document, field.split(".")) for field, _ in self.spec["key"]}

    def our_fields(self, write: Write) -> list[str]:
        """What the write does to the others isn't known."""
        ours = write.layout.fields
        return [field for field, _ in self.spec["key"] if ours is None or field.partition(".")[0] in ours]

    def holders(self, batch: Batch) -> list[Any]:
        """The ids of other documents that have values which these writes need, as the server compares."""
        clauses: list[Document] = []
        for write, data in batch:
            ours = self.our_fields(write)
            values = {field: found for field, found in self._values(data).items() if field in ours}
            if any(values.values()) or (values and not self.spec.get("sparse")):
                matches = [_matching(field, found or [None]) for field, found in values.items()]
                clauses.append(
                    {
                        "$and": [*matches, self.spec.get("partialFilterExpression", {})],
                        "_id": {"$ne": documents.key_of(write)},
                    }
                )
        if not clauses:
            return []
        options: Document = {"collation": self.spec.get("collation"), "limit": _MOST_HOLDERS}
        found = self.connection.retrying(
            lambda: list(self.collection.find({"$or": clauses}, {"_id": 1}, **options))
        )
        return [document["_id"] for document in found]

    def rival(self, refused: tuple[Write, bytes], earlier: Batch) -> object | None:
        """Who has the value. An aborted transaction has taken the earlier writes of its batch back."""

        def spelled(value: Any) -> str:
            return repr(value).casefold() if "collation" in self.spec else repr(value)

        def comparable(data: bytes) -> list[set[str]]:
            return [set(map(spelled, found or [None])) for found in self._values(data).values()]

        wanted = comparable(refused[1])
        earlier = [item for item in earlier if item[0].collection == self.collection.name]
        for write, data in earlier:
            if data and all(map(set[str].intersection, wanted, comparable(data))):
                return write.id
        rewritten = [documents.key_of(write) for write, _ in earlier]
        return next((id_text(found) for found in self.holders([refused]) if found not in rewritten), None)


def _matching(field: str, values: list[Any]) -> Document:
    """`$in` would take a mapping with a `$` key for an operator."""
    if any(map(is_mapping, values)):
        return {"$or": [{field: {"$eq": value}} for value in values]}
    return {field: {"$in": values}}


def unique_indexes(connection: Connection, collection: Collection[Document]) -> dict[str, UniqueIndex]:
    return {
        name: UniqueIndex(connection, collection, name, dict(spec))
        for name, spec in connection.retrying(collection.index_information).items()
        if spec.get("unique")
    }


def blockers(index: UniqueIndex, writes: Iterable[tuple[Write, bytes]]) -> Iterator[tuple[Write, list[Any]]]:
    """Each write whose value is taken, with the ids that have it."""
    for some in batched(writes, _WRITES_PER_QUERY):
        if index.holders(some):
            yield from ((item[0], holders) for item in some if (holders := index.holders([item])))


class Untangler:
    def __init__(self, connection: Connection, db: Database[Document]) -> None:
        self._connection = connection
        self._db = db
        self._indexes: dict[str, dict[str, UniqueIndex]] = {}
        self._stand_ins: list[Write] = []
        self._takes_stand_ins = True

    def untangled(self, writes: list[Write]) -> list[Write] | None:
        stored: defaultdict[str, list[Write]] = defaultdict(list)
        for write in writes:
            if write.mode != "remove":
                stored[write.collection].append(write)
        waits_for: defaultdict[Key, list[Key]] = defaultdict(list)
        for name, listed in stored.items():
            self._indexes[name] = unique_indexes(self._connection, self._db[name])
            for index in self._indexes[name].values():
                for write, holders in blockers(index, ((write, documents.encode(write)) for write in listed)):
                    waits_for[_key(write)] += [
                        (name, found) for found in holders if isinstance(found, Hashable)
                    ]
        step_aside = self._with_stand_ins if self._takes_stand_ins else self._taken_out
        return givers_first(writes, waits_for, step_aside) if waits_for else None

    def _with_stand_ins(self, write: Write) -> tuple[Write, Write]:
        """The document stays, so neither a kill nor a write of the application's meanwhile loses anything."""
        record = decode(bytes(write.doc))
        for index in self._indexes[write.collection].values():
            for field in [field for field in index.our_fields(write) if field != "_id"][:1]:
                is_number = any(isinstance(value, int | float) for value in paths(field).values(record))
                with suppress(TypeError):
                    record = assigned(
                        record, field, -getrandbits(62) if is_number else f"{getrandbits(96):024x}"
                    )
        self._stand_ins.append(stand_in := structs.replace(write, doc=encode(record)))
        return stand_in, write

    def refused(self, write: Write) -> None:
        """By the collection's validator. If it was for a stand-in value, the other way is left."""
        if any(write is stand_in for stand_in in self._stand_ins):
            self._takes_stand_ins = False
            index = next(iter(self._indexes[write.collection]))
            raise ValueTakenError(self._connection.label, write, index, None)

    def _taken_out(self, write: Write) -> tuple[Write, Write]:
        raw = self._db.get_collection(write.collection, codec_options=documents.RAW)
        old: Any = self._connection.retrying(lambda: raw.find_one({"_id": documents.key_of(write)}))
        removal = Write("remove", write.collection, write.id, layout=write.layout)
        return removal, structs.replace(write, carried=bytes(old.raw) if old else write.carried)


def _key(write: Write) -> Key:
    return write.collection, documents.key_of(write)


def givers_first(
    writes: Sequence[Write],
    waits_for: dict[Key, list[Key]],
    step_aside: Callable[[Write], tuple[Write, Write]],
) -> list[Write]:
    """Each write follows those that give up its values.

    In a ring, one document steps aside: it gets a write that frees its values, and a later one in its turn.
    """
    pending = {_key(write): write for write in writes}
    ordered: list[Write] = []
    for first in list(pending):
        # A path of writes, each waiting for the next. A chain can be too long for recursion.
        path: dict[Key, Iterator[Key]] = {first: iter(waits_for.get(first, ()))} if first in pending else {}
        while path:
            current = next(reversed(path))
            giver = next((key for key in path[current] if key in pending), None)
            if giver is None:
                del path[current]
                ordered.append(pending.pop(current))
            elif giver in path:
                freeing, pending[giver] = step_aside(pending[giver])
                ordered.append(freeing)
            else:
                path[giver] = iter(waits_for.get(giver, ()))
    return ordered
