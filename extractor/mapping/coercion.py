"""`types`: a record's fields -> the values that the log holds for them."""

from base64 import b64encode
from collections.abc import Callable
from datetime import UTC, time
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from ...shared.records.extended import as_plain
from ...shared.records.fields import Record, is_list
from ...shared.records.ids import DESCRIPTIONS, spelled_as
from ...shared.records.natives import from_base64
from ...shared.records.paths import paths
from ...shared.records.settings import NULL_MARKERS, FieldType, IdType, Types, alternatives
from ..formats.base import as_written, quoted
from ..formats.regional import DateOrder, DecimalMark, moment, number_text
from ..problems import RecordError

_TRUTHS: dict[str, bool] = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}


class Coercion:
    """`delimiter` is set for cells of a table, where a blank is null and text has regional spellings."""

    def __init__(
        self, types: Types, order: DateOrder | None, mark: DecimalMark | None, delimiter: str | None
    ) -> None:
        self._order: DateOrder | None = order
        self._mark: DecimalMark | None = mark
        self._delimiter = delimiter
        self._readers: dict[FieldType, Callable[[str], Any]] = {
            "string": str,
            "int": self._int,
            "float": self._float,
            "bool": self._bool,
            "decimal": self._number,
            "date": lru_cache(50_000)(self._date),
            "datetime": self._datetime,
            "uuid": partial(_id_like, "uuid"),
            "objectid": partial(_id_like, "objectid"),
            "binary": _binary,
        }
        self._edits = {field: self._edit(field, kind) for field, kind in types.items()}

    def __call__(self, record: Record) -> Record:
        record = dict(record)
        for field, edit in self._edits.items():
            if field in record:
                record[field] = edit(record[field])
            else:
                record = paths(field).edited(record, edit)
        return record

    def _edit(self, field: str, kind: FieldType | list[FieldType]) -> Callable[[Any], Any]:
        """`[int]` is a list of ints, and `[int, string]` is the first of the two that fits."""
        if isinstance(kind, list) and len(kind) == 1:
            return partial(self._list, field, kind)
        return partial(self._value, field, alternatives(kind))

    def _list(self, field: str, kinds: list[FieldType], value: Any) -> Any:
        if isinstance(value, str):
            if value.strip() in NULL_MARKERS and "string" not in kinds:
                return None
            separator = next((mark for mark in "\n|;," if mark in value), ",")
            value = [item.strip() for item in value.split(separator) if item.strip()] or None
        return self._value(field, kinds, value if value is None or is_list(value) else [value])

    def _value(self, field: str, kinds: list[FieldType], value: Any) -> Any:
        if type(value) is str:
            text = value
        elif is_list(value):
            return [self._value(field, kinds, item) for item in value]
        elif value is None:
            return None
        elif isinstance(value, bytes) and "binary" in kinds:
            return b64encode(value).decode()
        elif (text := as_written(value := as_plain(value))) is None:
            raise RecordError(
                f"field `{field}` is a mapping, not {' or '.join(kinds)}; type the fields inside it",
                field=field,
            )
        if (not text or text.isspace()) and (self._delimiter or "string" not in kinds):
            return None
        if kinds == ["binary"] and text.strip() in NULL_MARKERS:  # Most of them are base64 too.
            return None
        causes: list[str] = []
        for kind in kinds:
            try:
                if kind in ("int", "float", "decimal") and type(value) not in (str, bool):
                    return _from_number(value, text, kind)
                return self._readers[kind](text)
            except ValueError as error:
                causes.append(str(error))
            except ArithmeticError:
                causes.append("is out of range")
        if text.strip() in NULL_MARKERS:
            return None
        raise RecordError(f"field `{field}` {causes[0]}", field=field, detail=quoted(text))

    def _number(self, text: str, *, whole: bool = False) -> str:
        return number_text(text, self._mark, whole=whole, commas_likely=self._delimiter == ";")

    def _int(self, text: str) -> int:
        if text.isascii() and text.isdigit() and len(text) < 19:
            return int(text)
        return _whole(Decimal(self._number(text, whole=True)))

    def _float(self, text: str) -> float:
        return _finite(float(self._number(text)))

    def _bool(self, text: str) -> bool:
        if (truth := _TRUTHS.get(text.strip().lower())) is None:
            raise ValueError("is not true or false (nor yes, no, 1 or 0)")
        return truth

    def _date(self, text: str) -> str:
        found = moment(text, self._order)
        if found.time() != time():
            raise ValueError("has a time of day; type the field as `datetime`")
        return found.date().isoformat()

    def _datetime(self, text: str) -> str:
        return moment(text, self._order).astimezone(UTC).isoformat().replace("+00:00", "Z")


def _id_like(kind: IdType, text: str) -> str:
    if (spelled := spelled_as(text, kind)) is None:
        raise ValueError(f"is not {DESCRIPTIONS[kind]}")
    return spelled


def _binary(text: str) -> str:
    try:
        return b64encode(from_base64(text)).decode()
    except ValueError:
        raise ValueError("is not base64") from None


def _from_number(value: Any, text: str, kind: FieldType) -> Any:
    """A number that the format has already read has no regional spelling."""
    if kind == "decimal":
        return str(int(value)) if text.startswith(("0x", "0o")) else text
    return _finite(float(value)) if kind == "float" else _whole(Decimal(value))


def _whole(number: Decimal) -> int:
    if not number.is_finite() or number != number.to_integral_value():
        raise ValueError("is not a whole number; type the field as `float` or `decimal`")
    if number.adjusted() > 19:
        raise ValueError("is beyond 64 bits; type the field as `string` or `decimal`")
    return int(number)


def _finite(number: float) -> float:
    if number - number != 0:
        raise ValueError("is not a finite number")
    return number
