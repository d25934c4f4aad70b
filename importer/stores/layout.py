"""How one collection's documents are written."""

from collections.abc import Mapping

from msgspec import Struct

from ...shared.records.natives import Natives
from ...shared.records.settings import Settings
from ...shared.records.shapes import Shape, shape_of, stored_fields
from ...shared.state.summary import FieldNames

_DATE: Natives = {"date": ["datetime"]}


class Layout(Struct, frozen=True):
    shape: Shape = Shape()
    # The top-level fields that are ours. Any other is the application's, and stays. None is for all.
    fields: frozenset[str] | None = None
    # An entity's `_origin` repeats its id, which tells it from a copy. It can lose `_origin` and stay ours.
    of_entities: bool = False


OF_ROWS = Layout()
OF_REVISIONS = Layout(Shape(_DATE))


def entity_layout(name: str, collections: Mapping[str, Settings], fields: FieldNames) -> Layout:
    ours = fields.get(name, [])
    return Layout(shape_of(name, collections), None if ours is None else stored_fields(frozenset(ours)), True)


def history_layout(name: str, collections: Mapping[str, Settings]) -> Layout:
    shape = shape_of(name, collections)
    natives = _DATE | {f"doc.{field}": kinds for field, kinds in shape.natives.items()}
    if shape.id_type != "string":
        natives["id"] = [shape.id_type]
    return Layout(Shape(natives, extended=shape.extended))
