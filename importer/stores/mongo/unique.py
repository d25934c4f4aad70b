"""Writing under the application's unique indexes, where one document's value can pass to another."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, cast

import bson
from pymongo.collection import Collection

from ....shared.records.fields import is_mapping
from ..base import Batch, Write
from .client import Connection, Document
from .sizing import indexed_values

_WRITES_PER_QUERY = 50
# More than one document can match only where a list is indexed.
_MOST_HOLDERS = 1000

Key = tuple[str, str]


class UniqueIndex(NamedTuple):
    connection: Connection
    collection: Collection[Document]
    name: str
    spec: Document

    def _values(self, data: bytes) -> dict[str, list[Any]]:
        document = cast(Any, bson).decode(data)
        return {field: indexed_values(document, field.split(".")) for field, _ in self.spec["key"]}

    def holders(self, batch: Batch) -> list[Any]:
        """The ids of other documents that have values which these writes need, as the server compares."""
        clauses: list[Document] = []
        for write, data in batch:
            values = self._values(data)
            if any(values.values()) or not self.spec.get("sparse"):
                matches = [_matching(field, found or [None]) for field, found in values.items()]
                clauses.append(
                    {
                        "$and": [*matches, self.spec.get("partialFilterExpression", {})],
                        "_id": {"$ne": write.id},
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
        rewritten = [write.id for write, _ in earlier]
        return next((holder for holder in self.holders([refused]) if holder not in rewritten), None)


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
    remaining = iter(writes)
    while some := list(islice(remaining, _WRITES_PER_QUERY)):
        if index.holders(some):
            yield from ((item[0], holders) for item in some if (holders := index.holders([item])))


def givers_first(writes: Sequence[Write], waits_for: dict[Key, list[Key]]) -> list[Write]:
    """Each write follows those that give up its values. In a ring, one document is taken out meanwhile."""
    pending = {(write.collection, write.id): write for write in writes}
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
                ordered.append(Write("remove", *giver))
            else:
                path[giver] = iter(waits_for.get(giver, ()))
    return ordered
