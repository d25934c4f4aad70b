"""What pydantic models and dataclasses have in common, and finding their instances in what was dumped."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from datetime import date
from functools import lru_cache
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeGuard, Union, cast, get_args, get_origin, get_type_hints

from pydantic import BaseModel, RootModel
from pydantic.fields import FieldInfo

from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.natives import is_object_id

Factory = Callable[[], Any]

# A default that lies this close to now comes from a clock, even if two calls agree.
_NEAR_SECONDS = 2 * 86400


def is_model(kind: Any) -> TypeGuard[type[Any]]:
    return isinstance(kind, type) and (BaseModel in kind.__mro__ or hasattr(kind, "__dataclass_fields__"))


def members(annotation: Any) -> tuple[type[Any], ...]:
    """The classes of a model or of a union of them. Empty for anything else."""
    annotation = getattr(annotation, "__value__", annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return members(arguments[0])
    if origin in (Union, UnionType):
        each = list(map(members, arguments))
        return sum(each, ()) if all(each) else ()
    return (annotation,) if is_model(annotation) else ()


@lru_cache(1024)
def fields_of(model: Any) -> Mapping[str, FieldInfo]:
    if (known := model.__dict__.get("__pydantic_fields__")) is not None:
        return known
    hints = get_type_hints(model, include_extras=True)
    return {
        field.name: FieldInfo.from_annotated_attribute(hints[field.name], field)
        for field in dataclasses.fields(model)
    }


def stored_name(name: str, info: FieldInfo) -> str:
    return info.serialization_alias or name


def scalar_factory(info: FieldInfo) -> Factory | None:
    """The field's `default_factory`, if it could be one such as uuid4."""
    factory: Any = info.default_factory
    if factory is None or info.default_factory_takes_validated_data:
        return None
    is_class = isinstance(maker := get_origin(factory) or factory, type)
    return None if is_class and not is_object_id(maker) else factory


@lru_cache(1024)
def is_volatile(factory: Factory) -> bool:
    """Whether another run would get another value from it."""
    value = factory()
    if isinstance(value, str) and value[:7] == date.today().isoformat()[:7]:
        return value[:10] == date.today().isoformat() or value != factory()
    if isinstance(value, date):
        return abs(value.toordinal() - date.today().toordinal()) * 86400 <= _NEAR_SECONDS
    return value != factory() or (isinstance(value, int | float) and abs(value - time.time()) < _NEAR_SECONDS)


class Instance(NamedTuple):
    value: Any
    dumped: Record
    # The keys and places in lists that lead to it.
    path: tuple[str | int, ...]


def _parts(dumped: Any, original: Any) -> Iterator[tuple[Any, Any]]:
    """Each key or place of what was dumped, with its original. A serializer may have changed the shape."""
    if is_model(kind := cast("Any", type(original))):
        for name, info in fields_of(kind).items() if is_mapping(dumped) else ():
            if (key := stored_name(name, info)) in dumped:
                yield key, getattr(original, name)
    elif is_mapping(dumped) and is_mapping(original) and len(dumped) == len(original):
        yield from zip(dumped, original.values(), strict=True)
    elif is_list(dumped) and isinstance(original, list | tuple | AbstractSet):
        items = list(cast("list[Any]", original))
        yield from enumerate(items) if len(items) == len(dumped) else ()


def _rooted(original: Any) -> Any:
    return _rooted(cast("Any", original).root) if isinstance(original, RootModel) else original


def instances(dumped: Any, original: Any, path: tuple[str | int, ...] = ()) -> Iterator[Instance]:
    original = _rooted(original)
    if is_model(cast("Any", type(original))) and is_mapping(dumped):
        yield Instance(original, dumped, path)
    for key, inner in _parts(dumped, original):
        if isinstance(dumped[key], dict | list):
            yield from instances(dumped[key], inner, (*path, key))


def sort_sets(dumped: Any, original: Any) -> None:
    """A set's order differs from process to process, and would read as a change."""
    original = _rooted(original)
    for key, inner in _parts(dumped, original):
        sort_sets(dumped[key], inner)
    if is_list(dumped) and isinstance(original, AbstractSet):
        dumped.sort(key=repr)
