"""How a collection's records become documents."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial

from msgspec import Struct

from .extended import as_plain
from .fields import Record
from .ids import spelled_as
from .natives import NATIVE_TYPES, Natives, native_fields, with_natives
from .settings import IdType, Settings


class Shape(Struct, frozen=True, dict=True):
    natives: Natives = {}
    id_type: IdType = "string"
    extended: bool = False

    @cached_property
    def converter(self) -> Callable[[Callable[[object], object]], Callable[[Record], Record]]:
        """`with_natives` for its fields, made once for each way of wrapping their values."""
        return cache(partial(with_natives, self.natives))


def shape_of(name: str, collections: Mapping[str, Settings]) -> Shape:
    """A reference takes the type of the ids that it names."""
    settings = collections.get(name, Settings())
    natives: Natives = {
        field: [kind for kind in kinds if kind in NATIVE_TYPES]
        for field, kinds in native_fields(settings.types).items()
    }
    for field, target in settings.references.items():
        if target in collections and (id_type := collections[target].id_type) != "string":
            natives[field] = [id_type]
    return Shape(natives, settings.id_type, settings.extended_json)


def identified(entity_id: str, record: Record, shape: Shape) -> Record:
    """The record with `_id` in front, and its own `_id` and `_origin` moved out of the way."""
    if "_id" not in record and "_origin" not in record:
        return {"_id": entity_id, **record}
    document: Record = {"_id": entity_id}
    for key, value in record.items():
        if key != "_id" or not _is_the_id(value, entity_id, shape):
            name = key
            while key in ("_id", "_origin") and name in record:
                name = f"_source{name}"
            document[name] = value
    return document


def _is_the_id(value: object, entity_id: str, shape: Shape) -> bool:
    if shape.id_type == "string":
        return value == entity_id
    return spelled_as(str(as_plain(value) if shape.extended else value), shape.id_type) == entity_id


def stored_fields(names: frozenset[str]) -> frozenset[str]:
    """Every name that a document can have, given those that its records can."""
    stored = {*names, "_id", "_origin"}
    for name in ("_id", "_origin"):
        while name in names:
            stored.add(name := f"_source{name}")
    return frozenset(stored)
