"""Users' pydantic models <-> records."""

from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Annotated, Any, Generic, TypeVar, cast, get_args, get_origin

import pydantic
from pydantic import BaseModel, ValidationError

from ...shared.errors import UnstorableError
from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.paths import paths
from ...shared.records.settings import NULL_MARKERS, FieldType, Types
from ...shared.records.storable import check, decode, encode, refuse_nan
from ..formats.base import SpelledFloat
from ..problems import RecordError
from .failures import invalid_fields

M = TypeVar("M", bound=BaseModel)

_NATIVE: dict[object, FieldType] = {
    Decimal: "decimal",
    **dict.fromkeys((date, pydantic.PastDate, pydantic.FutureDate), "date"),
    **dict.fromkeys((datetime, pydantic.AwareDatetime, pydantic.NaiveDatetime), "datetime"),
    **dict.fromkeys((pydantic.PastDatetime, pydantic.FutureDatetime), "datetime"),
}
# Models can contain each other, so the search for typed fields stops after so many repeats and fields.
_RECURSION_LEVELS = 2
_MOST_FIELDS = 5000


class ModelCodec(Generic[M]):
    def __init__(self, model: type[M]) -> None:
        self.model = model
        self._kinds: dict[str, list[FieldType]] = {}
        self._texts: set[str] = set()
        # Numbers, dates and bools.
        self._not_words: set[str] = set()
        self._has_sets = False
        self._secrets: list[str] = []
        self._fields_left = _MOST_FIELDS
        self._loose = model.model_config.get("extra") == "allow"
        self._renames: dict[str, dict[str, str]] = {}
        # Every dotted field that the model has a say about.
        self.fields: set[str] = set()
        self._survey(model, "", ())
        self.types: Types = {
            field: kinds[0] if len(kinds) == 1 else kinds
            for field, kinds in self._kinds.items()
            if field not in self._texts
        }
        self._decimals = [field for field, kind in self.types.items() if kind == "decimal"]
        self._dates = [field for field, kind in self.types.items() if kind in ("date", "datetime")]

    def _survey(self, annotation: Any, field: str, within: tuple[object, ...]) -> None:
        self.fields.add(field)
        origin, arguments = get_origin(annotation), get_args(annotation)
        if isinstance(annotation, type) and (annotation in (int, float, bool) or annotation in _NATIVE):
            self._not_words.add(field)
        self._loose |= not arguments and (origin or annotation) in (Any, object, dict, list, tuple)
        if origin is Annotated:
            self._survey(arguments[0], field, within)
        elif origin is not None:
            if isinstance(origin, type) and issubclass(origin, Mapping):
                field, arguments = f"{field}.*", arguments[1:]
            elif isinstance(origin, type) and issubclass(origin, AbstractSet):
                self._has_sets = True
            for argument in arguments:
                self._survey(argument, field, within)
        elif annotation in (pydantic.SecretStr, pydantic.SecretBytes):
            self._secrets.append(field)
        elif annotation is str or annotation is Any:
            self._texts.add(field)
        elif isinstance(annotation, type) and annotation in _NATIVE:
            kinds = self._kinds.setdefault(field, [])
            if _NATIVE[annotation] not in kinds:
                kinds.append(_NATIVE[annotation])
        elif (
            isinstance(annotation, type)
            and issubclass(annotation, BaseModel)
            and len(within) - len(set(within)) < _RECURSION_LEVELS
            and (self._fields_left > 0 or len(within) < 2)
        ):
            self._survey_fields(annotation, field, (*within, annotation))

    def _survey_fields(self, model: type[BaseModel], field: str, within: tuple[object, ...]) -> None:
        self._fields_left -= len(model.model_fields)
        for name, info in model.model_fields.items():
            stored = info.serialization_alias or name
            if stored not in (name, info.validation_alias):
                self._renames.setdefault(field, {})[stored] = name
            inner = field if model.__pydantic_root_model__ else f"{field}.{stored}".removeprefix(".")
            self._survey(info.annotation, inner, within)

    def dump(self, entity: M) -> Record:
        to_python = partial(
            self.model.__pydantic_serializer__.to_python, entity, by_alias=True, round_trip=True
        )
        try:
            record: Record = to_python(mode="json")
        except ValueError as error:
            check(to_python())
            raise UnstorableError(f"the {self.model.__name__} can't be written as JSON: {error}") from None
        # pydantic turns NaN in a loosely typed field into null.
        if self._loose:
            refuse_nan(to_python())
        for field in self._secrets:
            if "**********" in paths(field).values(record):
                raise UnstorableError(
                    f"field `{field}` is a secret, which would be stored as stars; exclude it"
                )
        return _with_sorted_sets(record, entity) if self._has_sets else record

    def load(self, data: bytes) -> M:
        if self._renames:
            record = decode(data)
            for field, names in reversed(self._renames.items()):
                rename = partial(_renamed, names)
                record = paths(field).edited(record, rename) if field else rename(record)
            data = encode(record)
        return self.model.model_validate_json(data, by_alias=True, by_name=True)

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
        for field in self._dates:
            for value in paths(field).values(record):
                # pydantic would read a year, or 20240102, as seconds since 1970.
                if isinstance(value, str | int) and str(value).isdigit() and len(str(value)) <= 8:
                    raise RecordError(
                        f"field `{field}`: `{value}` is not a date; write it as YYYY-MM-DD", field=field
                    )
        try:
            return self.dump(self.model.model_validate(record))
        except ValidationError as error:
            causes, detail = invalid_fields(error)
            field = str(next(iter(error.errors()[0]["loc"]), ""))
            known = field if field in self.fields else ""
            raise RecordError(
                f"is no valid {self.model.__name__}: {causes}", field=known, detail=detail
            ) from None

    def _without_blanks(self, record: Record) -> Record:
        """A blank cell is null for every field that isn't text, or leaves the field at its default."""
        record = dict(record)
        for name, info in self.model.model_fields.items():
            column = info.validation_alias if isinstance(info.validation_alias, str) else name
            cell, stored = record.get(column), info.serialization_alias or name
            # `NA` is a fine value for an enum of regions.
            is_marker = isinstance(cell, str) and cell.strip() in NULL_MARKERS and stored in self._not_words
            if (cell == "" or is_marker) and stored not in self._texts:
                if info.is_required():
                    record[column] = None
                else:
                    del record[column]
        return record


@lru_cache(256)
def model_codec(model: type[BaseModel]) -> ModelCodec[Any]:
    """A handler asks for its repositories at every revision."""
    return ModelCodec(model)


def _with_sorted_sets(dumped: Any, original: Any) -> Any:
    """A set's order differs from process to process, and would read as a change."""
    if isinstance(original, BaseModel):
        fields = type(original).model_fields.items()
        original = {info.serialization_alias or name: getattr(original, name) for name, info in fields}
        if is_mapping(dumped) and list(original) != ["root"]:
            return {key: _with_sorted_sets(item, original.get(key)) for key, item in dumped.items()}
        return _with_sorted_sets(dumped, original.get("root"))
    if is_list(dumped) and isinstance(original, AbstractSet):
        return sorted(dumped, key=repr)
    # A serializer may have changed the shape, and then nothing lines up.
    if is_mapping(dumped) and is_mapping(original) and len(dumped) == len(original):
        return dict(zip(dumped, map(_with_sorted_sets, dumped.values(), original.values()), strict=True))
    if (
        is_list(dumped)
        and isinstance(original, list | tuple)
        and len(items := list(cast(list[Any], original))) == len(dumped)
    ):
        return list(map(_with_sorted_sets, dumped, items))
    return dumped


def _spelling(value: Any) -> Any:
    if is_list(value):
        return list(map(_spelling, value))
    return value.text if isinstance(value, SpelledFloat) else value


def _renamed(names: dict[str, str], value: Any) -> Any:
    if is_list(value):
        return [_renamed(names, item) for item in value]
    return {names.get(key, key): item for key, item in value.items()} if is_mapping(value) else value
