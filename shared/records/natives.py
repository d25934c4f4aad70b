"""Dates, decimals, UUIDs, ObjectIds and bytes: text in the log, native values in a database that has them."""

import re
from base64 import b64decode
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation, Overflow
from functools import lru_cache
from typing import Any
from uuid import UUID

from .fields import Record, is_list
from .ids import spelled_as
from .paths import paths
from .settings import FieldType, Types, alternatives

Natives = dict[str, list[FieldType]]

NATIVE_TYPES = frozenset(("decimal", "date", "datetime", "uuid", "objectid", "binary"))

_DECIMAL128 = Context(prec=34, Emin=-6143, Emax=6144, clamp=1, traps=[Inexact, InvalidOperation, Overflow])
_MOST_REMEMBERED_TEXTS = 4000
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class ObjectIdText(str):
    """Stands for an ObjectId, so that checking one needn't load bson."""


def is_object_id(kind: type) -> bool:
    """An ODM's own kind of ObjectId counts too."""
    return any(base.__module__ == "bson.objectid" for base in kind.__mro__)


def from_base64(text: str) -> bytes:
    """In either alphabet, with or without padding and line breaks. Raises ValueError."""
    bare = "".join(text.split()).rstrip("=")
    return b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)


def native_fields(types: Types) -> Natives:
    listed: Natives = {field: alternatives(kind) for field, kind in types.items()}
    return {field: kinds for field, kinds in listed.items() if NATIVE_TYPES.intersection(kinds)}


def native(text: str, kind: FieldType) -> object | None:
    """The value that `text` stands for, or None where BSON has none."""
    if kind == "binary":
        try:
            return from_base64(text)
        except ValueError:
            return None
    if kind == "int" or kind == "uuid" or kind == "objectid":
        return (spelled := spelled_as(text, kind)) and _ID_CLASSES[kind](spelled)
    return _number_or_moment(text, kind)


_ID_CLASSES: dict[FieldType, Callable[[str], object]] = {"int": int, "uuid": UUID, "objectid": ObjectIdText}


@lru_cache(20_000)
def _number_or_moment(text: str, kind: FieldType) -> datetime | Decimal | None:
    try:
        if kind == "decimal":
            number = _DECIMAL128.create_decimal(text)
            return number if number.is_finite() else None
        if kind in ("date", "datetime") and _ISO_DAY.match(text):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (DecimalException, ValueError, OverflowError):
        pass
    return None


def with_natives(natives: Natives, wrap: Callable[[object], object]) -> Callable[[Record], Record]:
    """It converts the typed fields. Other text stays, since a held entity can be older than its type."""
    steps = [(paths(field).edited, _converter(kinds, wrap)) for field, kinds in natives.items()]

    def converted(record: Record) -> Record:
        for edited, convert in steps:
            record = edited(record, convert)
        return record

    return converted


def _converter(kinds: list[FieldType], wrap: Callable[[object], object]) -> Callable[[Any], Any]:
    @lru_cache(0 if "binary" in kinds else _MOST_REMEMBERED_TEXTS)
    def from_text(text: str) -> object:
        for kind in kinds:
            if (found := native(text, kind)) is not None:
                return wrap(found)
        return text

    def convert(value: Any) -> Any:
        if isinstance(value, str):
            return from_text(value)
        return [*map(convert, value)] if is_list(value) else value

    return convert
