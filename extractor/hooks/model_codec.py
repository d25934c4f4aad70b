"""Users' models <-> records. A model is a pydantic model, a dataclass, or a union of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial, reduce
from operator import getitem
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin
from uuid import UUID

import pydantic
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from ...shared.errors import UnstorableError, UsageError
from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.natives import is_object_id
from ...shared.records.paths import paths
from ...shared.records.settings import NULL_MARKERS, FieldType, IdType, Types
from ...shared.records.storable import check, decode, encode, refuse_nan
from ..formats.base import SpelledFloat
from ..problems import RecordError
from .failures import invalid_fields
from .models import (
    Factory,
    Instance,
    fields_of,
    instances,
    is_model,
    is_volatile,
    members,
    scalar_factory,
    sort_sets,
    stored_name,
)

_NATIVE: dict[object, FieldType] = {
    Decimal: "decimal",
    UUID: "uuid",
    **dict.fromkeys((date, pydantic.PastDate, pydantic.FutureDate), "date"),
    **dict.fromkeys((datetime, pydantic.AwareDatetime, pydantic.NaiveDatetime), "datetime"),
    **dict.fromkeys((pydantic.PastDatetime, pydantic.FutureDatetime), "datetime"),
}
# Models can contain each other, so the search for typed fields stops after so many repeats and fields.
_RECURSION_LEVELS = 2
_MOST_FIELDS = 5000


class ModelCodec:
    def __init__(self, model: Any) -> None:
        self.classes = members(model)
        if not self.classes:
            raise UsageError(
                f"`{getattr(model, '__name__', model)}` is no model. Use a pydantic model, a dataclass, or a "
                "union of them."
            )
        self.name = " | ".join(kind.__name__ for kind in self.classes)
        self._adapter = TypeAdapter[Any](model)
        # The fields of all its classes, by their names in Python.
        self.own_fields = {name: info for kind in self.classes for name, info in fields_of(kind).items()}
        self._kinds: dict[str, list[FieldType]] = {}
        self._texts: set[str] = set()
        # Those that take some words, as a Literal or an Enum does.
        self._words: set[str] = set()
        # Numbers, dates and bools.
        self._not_words: set[str] = set()
        self._ints: set[str] = set()
        self._naive: set[str] = set()
        self._has_sets = self.has_factories = False
        self._declared: set[type] = set()
        self._secrets: list[str] = []
        self._fields_left = _MOST_FIELDS
        extras = {_config(kind).get("extra") for kind in self.classes}
        self._loose, self.forbids_extra = "allow" in extras, "forbid" in extras
        self._renames: dict[str, dict[str, str]] = {}
        # Every dotted field that the model has a say about.
        self.fields: set[str] = set()
        self._survey(model, "", ())
        typed = {field: kinds for field, kinds in self._kinds.items() if field not in self._texts}
        self.types: Types = {
            field: [*kinds, "string"] if field in self._words else kinds if kinds[1:] else kinds[0]
            for field, kinds in typed.items()
        }
        self._decimals = [field for field, kinds in typed.items() if kinds == ["decimal"]]
        # Dotted field -> `date`, `datetime` or, for one without a zone, `naive`.
        self.moments = {
            field: "naive" if field in self._naive else kinds[0]
            for field, kinds in typed.items()
            if kinds in (["date"], ["datetime"])
        }

    def id_type_by(self, id_fields: Sequence[str]) -> IdType | None:
        """The type of its `_id`, if that is the field which gives the id."""
        names = [
            found
            for name, info in self.own_fields.items()
            if stored_name(name, info) == "_id"
            for found in ("_id", name, info.validation_alias)
        ]
        if len(id_fields) != 1 or id_fields[0] not in names or "_id" in self._texts | self._words:
            return None
        kind = self.types.get("_id", "int" if "_id" in self._ints else None)
        return kind if kind in ("int", "uuid", "objectid") else None

    def _survey(self, annotation: Any, field: str, within: tuple[type, ...]) -> None:
        self.fields.add(field)
        origin, arguments = get_origin(annotation), get_args(annotation)
        self._loose |= not arguments and (origin or annotation) in (Any, object, dict, list, tuple)
        if origin is Annotated:
            self._survey(arguments[0], field, within)
        elif origin is Literal:
            self._words.update(field for value in arguments if isinstance(value, str))
        elif origin is not None:
            if isinstance(origin, type) and issubclass(origin, Mapping):
                field, arguments = f"{field}.*", arguments[1:]
            elif isinstance(origin, type) and issubclass(origin, AbstractSet):
                self._has_sets = True
            for argument in arguments:
                self._survey(argument, field, within)
        elif is_model(annotation):
            repeats = len(within) - len(set(within))
            if repeats < _RECURSION_LEVELS and (self._fields_left > 0 or len(within) < 2):
                self._survey_fields(annotation, field, (*within, annotation))
        elif annotation is str or annotation is Any:
            self._texts.add(field)
        elif isinstance(annotation, type) and annotation is not NoneType:
            self._survey_scalar(annotation, field, within)
        elif not within:  # A union under a name of its own.
            for member in members(annotation):
                self._survey(member, field, within)

    def _survey_scalar(self, scalar: type, field: str, within: tuple[type, ...]) -> None:
        kind = "objectid" if is_object_id(scalar) else _NATIVE.get(scalar)
        if scalar is bytes and _config(within[-1]).get("ser_json_bytes") == "base64":
            kind = "binary"
        if kind and kind not in (kinds := self._kinds.setdefault(field, [])):
            kinds.append(kind)
        (self._not_words if kind or scalar in (int, float, bool) else self._words).add(field)
        if scalar is int:
            self._ints.add(field)
        elif scalar is pydantic.NaiveDatetime:
            self._naive.add(field)
        elif scalar in (pydantic.SecretStr, pydantic.SecretBytes):
            self._secrets.append(field)

    def _survey_fields(self, model: type, field: str, within: tuple[type, ...]) -> None:
        self._declared.add(model)
        self._fields_left -= len(fields := fields_of(model))
        is_root = getattr(model, "__pydantic_root_model__", False)
        for name, info in fields.items():
            stored = stored_name(name, info)
            if stored not in (name, info.validation_alias):
                self._renames.setdefault(field, {})[stored] = name
            self.has_factories |= scalar_factory(info) is not None
            self._survey(info.annotation, field if is_root else f"{field}.{stored}".removeprefix("."), within)

    def dump(self, entity: Any) -> Record:
        return self._sorted(self._dump(entity), entity)

    def _sorted(self, record: Record, entity: Any) -> Record:
        if self._has_sets:
            sort_sets(record, entity)
        return record

    def _dump(self, entity: Any, *, was_validated: bool = False) -> Record:
        to_python = partial(self._adapter.serializer.to_python, entity, by_alias=True, round_trip=True)
        try:
            record: Record = to_python(mode="json", warnings=False if was_validated else "error")
        except ValueError:
            record = self._if_it_reads_back(partial(to_python, warnings=False))
        # pydantic turns NaN in a loosely typed field into null.
        if self._loose:
            refuse_nan(to_python(warnings=False))
        for field in self._secrets:
            if "**********" in paths(field).values(record):
                raise UnstorableError(
                    f"field `{field}` is a secret, which would be stored as stars; exclude it"
                )
        if any(map(type.__subclasses__, self._declared)):
            for instance in instances(record, entity):
                self._refuse_lost_fields(instance)
        return record

    def _if_it_reads_back(self, to_python: Callable[..., Record]) -> Record:
        """pydantic doesn't validate an assignment, so a field can hold a value of another type."""
        try:
            record = to_python(mode="json")
        except ValueError as error:
            check(to_python())
            raise UnstorableError(f"the {self.name} can't be written as JSON: {error}") from None
        try:
            self.load(encode(record))
        except ValidationError as error:
            # An excluded field, or a default of None, is the model's own doing.
            if any(item["type"] != "missing" and item["input"] is not None for item in error.errors()):
                raise UnstorableError(f"it is no valid {self.name}: {invalid_fields(error)[0]}") from None
        return record

    def _refuse_lost_fields(self, instance: Instance) -> None:
        """pydantic writes a subclass as the class that was declared, and says nothing."""
        kind: Any = instance.value.__class__
        for base in (base for base in kind.__mro__[1:] if base in self._declared):
            for name, info in fields_of(kind).items():
                if name not in fields_of(base) and stored_name(name, info) not in instance.dumped:
                    if info.exclude or getattr(info, "exclude_if", None):
                        continue
                    place = f"field `{'.'.join(map(str, instance.path))}`" if instance.path else "it"
                    raise UnstorableError(
                        f"{place} is a {kind.__name__}, whose `{name}` would be lost since the model says "
                        f"{base.__name__}; declare `{kind.__name__} | {base.__name__}` there"
                    )

    def _made_up(
        self, record: Record, entity: Any, given: Record | None
    ) -> Iterator[tuple[Instance, str, Factory]]:
        """The scalars that a `default_factory` gave. A dataclass can't tell, so `given` is its input."""
        for instance in instances(record, entity) if self.has_factories else ():
            for name, info in fields_of(instance.value.__class__).items():
                key, factory = stored_name(name, info), scalar_factory(info)
                if not factory or isinstance(instance.dumped.get(key, {}), dict | list):
                    continue
                if isinstance(instance.value, BaseModel):
                    was_given = name in instance.value.model_fields_set
                else:
                    was_given = given is None or _has_field(given, instance.path, name, info)
                if not was_given:
                    yield instance, key, factory

    def differs_only_by_chance(self, entity: Any, doc: bytes) -> bool:
        """Whether the entity is this record, apart from fresh defaults such as uuid4's."""
        record, old, factories = self._dump(entity), decode(doc), list[Factory]()
        for instance, key, factory in list(self._made_up(record, entity, None)):
            try:
                before = reduce(getitem, (*instance.path, key), old)
            except (LookupError, TypeError):
                return False
            if before != instance.dumped[key]:
                instance.dumped[key] = before
                factories.append(factory)
        return encode(self._sorted(record, entity)) == encode(old) and all(map(is_volatile, factories))

    def load(self, data: bytes) -> Any:
        if self._renames:
            record = decode(data)
            for field, names in reversed(self._renames.items()):
                rename = partial(_renamed, names)
                record = paths(field).edited(record, rename) if field else rename(record)
            data = encode(record)
        return self._adapter.validate_json(data, by_alias=True, by_name=True)

    def prepared(self, record: Record, *, cells: bool) -> Record:
        """With what only the file can tell: its blank cells, and the spelling of its decimals."""
        if cells:
            record = self._without_blanks(record)
        for field in self._decimals:
            record = paths(field).edited(record, _spelling)
        return record

    def normalise(self, record: Record, *, cells: bool) -> Record:
        """Validate a record from a file, and return what the model makes of it."""
        record = self.prepared(record, cells=cells)
        for field in self.moments:
            for value in paths(field).values(record):
                # pydantic would read a year, or 20240102, as seconds since 1970.
                if isinstance(value, str | int) and str(value).isdigit() and len(str(value)) <= 8:
                    raise RecordError(
                        f"field `{field}`: `{value}` is not a date; write it as YYYY-MM-DD", field=field
                    )
        try:
            entity = self._adapter.validate_python(record)
        except ValidationError as error:
            causes, detail = invalid_fields(error)
            field = str(next(iter(error.errors()[0]["loc"]), ""))
            known = field if field in self.fields else ""
            raise RecordError(f"is no valid {self.name}: {causes}", field=known, detail=detail) from None
        dumped = self._dump(entity, was_validated=True)
        # A file's records must follow from the file alone.
        for instance, key, factory in list(self._made_up(dumped, entity, record)):
            if is_volatile(factory):
                del instance.dumped[key]
        return self._sorted(dumped, entity)

    def _without_blanks(self, record: Record) -> Record:
        """A blank cell is null for every field that isn't text, or leaves the field at its default."""
        record = dict(record)
        for name, info in self.own_fields.items():
            column = info.validation_alias if isinstance(info.validation_alias, str) else name
            cell, stored = record.get(column), stored_name(name, info)
            # `NA` is a fine value for an enum of regions.
            is_marker = isinstance(cell, str) and cell.strip() in NULL_MARKERS and stored in self._not_words
            is_marker = is_marker and stored not in self._words
            if (cell == "" or is_marker) and stored not in self._texts:
                if info.is_required():
                    record[column] = None
                else:
                    del record[column]
        return record


@lru_cache(256)
def model_codec(model: Any) -> ModelCodec:
    """A handler asks for its repositories at every revision."""
    return ModelCodec(model)


def _config(model: type) -> Mapping[str, Any]:
    return getattr(model, "model_config", None) or getattr(model, "__pydantic_config__", {})


def _has_field(given: Any, path: tuple[str | int, ...], name: str, info: FieldInfo) -> bool:
    """True also where an alias or a validator has moved the mapping, so that no value is lost."""
    try:
        mapping: Any = reduce(getitem, path, given)
    except (LookupError, TypeError):
        return True
    return not is_mapping(mapping) or name in mapping or str(info.validation_alias) in mapping


def _spelling(value: Any) -> Any:
    if is_list(value):
        return list(map(_spelling, value))
    return value.text if isinstance(value, SpelledFloat) else value


def _renamed(names: dict[str, str], value: Any) -> Any:
    if is_list(value):
        return [_renamed(names, item) for item in value]
    return {names.get(key, key): item for key, item in value.items()} if is_mapping(value) else value
