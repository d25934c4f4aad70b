"""Dates and decimals: text in the log, native values in a database that has them."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation, Overflow
from functools import lru_cache
from typing import Any

from .fields import Record, is_list
from .paths import paths
from .settings import FieldType, Types, alternatives

Natives = dict[str, list[FieldType]]

_DECIMAL128 = Context(prec=34, Emin=-6143, Emax=6144, clamp=1, traps=[Inexact, InvalidOperation, Overflow])
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def native_fields(types: Types) -> Natives:
    listed: Natives = {field: alternatives(kind) for field, kind in types.items()}
    return {field: kinds for field, kinds in listed.items() if {"decimal", "date", "datetime"} & set(kinds)}


@lru_cache(20_000)
def native(text: str, kind: FieldType) -> datetime | Decimal | None:
    """The value that `text` stands for, or None where BSON has none."""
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


def with_natives(record: Record, natives: Natives, wrap_decimal: Callable[[Decimal], object]) -> Record:
    """Convert the typed fields. Other text stays, since a held entity can be older than its type."""

    def convert(value: Any, kinds: list[FieldType]) -> Any:
        if is_list(value):
            return [convert(item, kinds) for item in value]
        if isinstance(value, str):
            for kind in kinds:
                if (found := native(value, kind)) is not None:
                    return wrap_decimal(found) if isinstance(found, Decimal) else found
        return value

    for field, kinds in natives.items():
        record = paths(field).edited(record, lambda value, kinds=kinds: convert(value, kinds))
    return record
