"""Inspects a user's model to learn its fields, their types and their defaults.

A model is a pydantic model, a dataclass, or a union of them.
"""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeGuard, Union, get_args, get_origin, get_type_hints
from uuid import UUID

import pydantic
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ...shared.errors import UsageError
from ...shared.records.native_types import is_object_id_class
from ...shared.records.settings import FieldType, FieldTypes, IdType

Factory = Callable[[], Any]

# A default that lies this close to now is taken to come from a clock, even if two calls agree.
_NEAR_SECONDS = 2 * 86400
# A field of one of these Python types gets this entry in the collection's `types`.
_FIELD_TYPES: dict[object, FieldType] = {
    Decimal: "decimal",
    UUID: "uuid",
    **dict.fromkeys((date, pydantic.PastDate, pydantic.FutureDate), "date"),
    **dict.fromkeys((datetime, pydantic.AwareDatetime, pydantic.NaiveDatetime), "datetime"),
    **dict.fromkeys((pydantic.PastDatetime, pydantic.FutureDatetime), "datetime"),
}
# Models can contain each other, so the search for typed fields stops at these limits.
_MAX_RECURSION = 2
_MAX_FIELDS = 5000


def is_model(kind: Any) -> TypeGuard[type[Any]]:
    """Return whether a value is a pydantic model class or a dataclass."""
    return isinstance(kind, type) and (BaseModel in kind.__mro__ or hasattr(kind, "__dataclass_fields__"))


def model_classes(annotation: Any) -> tuple[type[Any], ...]:
    """Return the classes of a model or of a union of models. Any other annotation gives an empty tuple."""
    annotation = getattr(annotation, "__value__", annotation)  # This unwraps an alias made with `type`.
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return model_classes(arguments[0])
    if origin in (Union, UnionType):
        members = list(map(model_classes, arguments))
        return sum(members, ()) if all(members) else ()
    return (annotation,) if is_model(annotation) else ()


@lru_cache(1024)
def fields_of(model: Any) -> Mapping[str, FieldInfo]:
    """Return the fields of a pydantic model or a dataclass, by their names in Python."""
    known = model.__dict__.get("__pydantic_fields__")
    if known is not None:
        return known
    hints = get_type_hints(model, include_extras=True)
    return {
        field.name: FieldInfo.from_annotated_attribute(hints[field.name], field)
        for field in dataclasses.fields(model)
    }


def stored_name(name: str, info: FieldInfo) -> str:
    """Return the name that a field has in a record: its alias, or else its name in Python."""
    return info.serialization_alias or name


def scalar_factory(info: FieldInfo) -> Factory | None:
    """Return the field's `default_factory` if that may give a new value at each call, as `uuid4` does.

    A class such as `list` doesn't count, except ObjectId. Nor does a factory that takes the other fields.
    """
    factory: Any = info.default_factory
    if factory is None or info.default_factory_takes_validated_data:
        return None
    origin = get_origin(factory) or factory
    return None if isinstance(origin, type) and not is_object_id_class(origin) else factory


@lru_cache(1024)
def is_volatile(factory: Factory) -> bool:
    """Return whether a default factory would give another value in another run.

    It would if the value looks like the current date or time, or if two calls differ. A date or datetime
    object is judged only by how close it is to today.
    """
    value = factory()
    # An ISO date has its month in the first 7 characters, and its day in the first 10.
    if isinstance(value, str) and value[:7] == date.today().isoformat()[:7]:
        return value[:10] == date.today().isoformat() or value != factory()
    if isinstance(value, date):
        return abs(value.toordinal() - date.today().toordinal()) * 86400 <= _NEAR_SECONDS
    return value != factory() or (isinstance(value, int | float) and abs(value - time.time()) < _NEAR_SECONDS)


def _pydantic_config(model: type) -> Mapping[str, Any]:
    return getattr(model, "model_config", None) or getattr(model, "__pydantic_config__", {})


class ModelInfo:
    """The facts about a model's fields that its type annotations give, gathered once for `ModelCodec`.

    That subclass converts between instances and records, and reads the private attributes too.

    Unless a comment says otherwise, a field is named by its dotted path in a record, with `*` for any key of
    a dict. The empty path is the record itself.
    """

    def __init__(self, model: Any) -> None:
        self.classes = model_classes(model)
        if not self.classes:
            raise UsageError(
                f"`{getattr(model, '__name__', model)}` is no model. Use a pydantic model, a dataclass, or a "
                "union of them."
            )
        self.name = " | ".join(cls.__name__ for cls in self.classes)
        # These are the top-level fields of all the classes, by their names in Python.
        self.top_level_fields = {name: info for cls in self.classes for name, info in fields_of(cls).items()}
        # These are all the fields that the model declares, at any depth.
        self.fields: set[str] = set()
        # This is true if some field has a `scalar_factory`.
        self.has_factories = False
        extra_modes = {_pydantic_config(cls).get("extra") for cls in self.classes}
        self.forbids_extra = "forbid" in extra_modes
        # This is true if some value can be anything, as under `Any` or in an extra field.
        self._has_untyped_values = "allow" in extra_modes
        self._has_sets = False
        # A field whose annotation is a union can be in several of these collections.
        self._types_by_field: dict[str, list[FieldType]] = {}
        self._text_fields: set[str] = set()  # They accept any string.
        self._keyword_fields: set[str] = set()  # They may accept some strings, as a Literal or Enum can.
        self._non_text_fields: set[str] = set()  # They accept numbers, bools, or one of the `types`.
        self._scalars: set[tuple[str, type]] = set()  # This pairs each field with each class that it accepts.
        self._secret_fields: list[str] = []
        self._declared_classes: set[type] = set()  # These are the model classes at any depth.
        # A serialization alias is written, but not accepted on reading. For each field that holds a model,
        # this maps such aliases back to their names in Python.
        self._python_names: dict[str, dict[str, str]] = {}
        self._fields_left = _MAX_FIELDS
        self._inspect(model, "", ())

        # This is the collection's `types`, as the model implies it.
        self.types: FieldTypes = {}
        # This gives `date`, `datetime` or `naive` for each field that holds only dates or only datetimes.
        self.date_fields: dict[str, str] = {}
        self._decimal_fields: list[str] = []
        for field, kinds in self._types_by_field.items():
            # A field that also accepts any string gets no type, since its text needn't be a native value.
            if field in self._text_fields:
                continue
            alternatives: list[FieldType] = [*kinds, "string"] if field in self._keyword_fields else kinds
            self.types[field] = alternatives if len(alternatives) > 1 else alternatives[0]
            if kinds == ["decimal"]:
                self._decimal_fields.append(field)
            elif kinds in (["date"], ["datetime"]):
                is_naive = (field, pydantic.NaiveDatetime) in self._scalars
                self.date_fields[field] = "naive" if is_naive else kinds[0]

    def implied_id_type(self, id_fields: Sequence[str]) -> IdType | None:
        """Return the `id_type` that the model implies, given the fields that the id is made from.

        That is the type of the model's `_id`, if `_id` alone gives the id and is an int, a UUID or an
        ObjectId.
        """
        names = [
            alias
            for name, info in self.top_level_fields.items()
            if stored_name(name, info) == "_id"
            for alias in ("_id", name, info.validation_alias)
        ]
        takes_text = "_id" in self._text_fields | self._keyword_fields
        if takes_text or len(id_fields) != 1 or id_fields[0] not in names:
            return None
        kind = self.types.get("_id", "int" if ("_id", int) in self._scalars else None)
        return kind if kind in ("int", "uuid", "objectid") else None

    def _inspect(self, annotation: Any, field: str, enclosing: tuple[type, ...]) -> None:
        """Note what a field's annotation accepts, and descend into unions, containers and nested models.

        `enclosing` lists the model classes that lead to the field, the outermost first.
        """
        self.fields.add(field)
        origin, arguments = get_origin(annotation), get_args(annotation)
        if not arguments and (origin or annotation) in (Any, object, dict, list, tuple):
            self._has_untyped_values = True
        if origin is Annotated:
            self._inspect(arguments[0], field, enclosing)
        elif origin is Literal:
            self._keyword_fields.update(field for value in arguments if isinstance(value, str))
        elif origin is not None:
            if isinstance(origin, type) and issubclass(origin, Mapping):
                field += ".*"
                arguments = arguments[1:]
            elif isinstance(origin, type) and issubclass(origin, AbstractSet):
                self._has_sets = True
            for argument in arguments:
                self._inspect(argument, field, enclosing)
        elif is_model(annotation):
            repeats = len(enclosing) - len(set(enclosing))
            # The top-level model and the models directly inside it are exempt from the limit on fields.
            if repeats < _MAX_RECURSION and (self._fields_left > 0 or len(enclosing) < 2):
                self._inspect_fields(annotation, field, (*enclosing, annotation))
        elif annotation is str or annotation is Any:
            self._text_fields.add(field)
        elif isinstance(annotation, type) and annotation is not NoneType:
            self._inspect_scalar(annotation, field, enclosing)
        elif not enclosing:  # The model is a type alias for a union.
            for member in model_classes(annotation):
                self._inspect(member, field, enclosing)

    def _inspect_scalar(self, scalar: type, field: str, enclosing: tuple[type, ...]) -> None:
        """Note that a field accepts a class that is neither a model nor a generic container."""
        kind = "objectid" if is_object_id_class(scalar) else _FIELD_TYPES.get(scalar)
        if scalar is bytes and _pydantic_config(enclosing[-1]).get("ser_json_bytes") == "base64":
            kind = "binary"
        if kind and kind not in self._types_by_field.get(field, ()):
            self._types_by_field.setdefault(field, []).append(kind)
        if kind or scalar in (int, float, bool):
            self._non_text_fields.add(field)
        else:
            self._keyword_fields.add(field)
        self._scalars.add((field, scalar))
        if scalar in (pydantic.SecretStr, pydantic.SecretBytes):
            self._secret_fields.append(field)

    def _inspect_fields(self, model: type, field: str, enclosing: tuple[type, ...]) -> None:
        """Inspect each field of a model class that is found at `field`."""
        self._declared_classes.add(model)
        self._fields_left -= len(fields_of(model))
        # A RootModel is stored as the value of its only field, which so adds nothing to the path.
        is_root = getattr(model, "__pydantic_root_model__", False)
        for name, info in fields_of(model).items():
            stored = stored_name(name, info)
            if stored not in (name, info.validation_alias):
                self._python_names.setdefault(field, {})[stored] = name
            self.has_factories |= scalar_factory(info) is not None
            path = field if is_root else f"{field}.{stored}".removeprefix(".")
            self._inspect(info.annotation, path, enclosing)
