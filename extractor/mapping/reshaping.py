"""The steps that work on a record's fields by name: `rename`, `set` and `required`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...shared.records.fields import Record, is_list
from ...shared.records.paths import assigned, each_at, paths, split_at_difference
from ..config.expressions import Expression, Parent
from ..problems import RecordError


def with_set_fields(
    expressions: Mapping[str, Expression],
    record: Record,
    key: str | None,
    position: int,
    parent: Parent,
    *,
    nulls: bool,
) -> Record:
    """Each expression sees the fields that were set before it. In a layer, a null would delete its field."""
    record = dict(record)
    for field, expression in expressions.items():
        value = expression(record, key, position, parent)
        if value is None and not nulls:
            continue
        if "." in field:
            record = _assigned(record, field, value)
        else:
            record[field] = value
    return record


def _assigned(record: Record, field: str, value: Any) -> Record:
    try:
        return assigned(record, field, value)
    except TypeError:
        raise RecordError(f"`{field}` can't be made, since a single value stands in its way") from None


def renamed(names: Mapping[str, str], record: Record) -> Record:
    """The record's own keys are renamed all at once, so two can swap."""
    result = {key: value for key, value in record.items() if key not in names}
    for old, new in names.items():
        if old in record:
            result = _moved_to(result, new, record[old])
        elif "." in old:
            above, *rests = split_at_difference(old, new)
            move = partial(_moved, *rests)
            result = paths(above).edited(result, move) if above else move(result)
    return result


def _moved(old: str, new: str, value: Any) -> Any:
    if is_list(value):
        return [_moved(old, new, item) for item in value]
    if not (found := paths(old).found(value)):
        return value
    through_a_list = len(found) > 1 or paths(old.rpartition(".")[0]).separate_lists(value)
    return _moved_to(paths(old).without(value), new, found if through_a_list else found[0])


def _moved_to(record: Record, field: str, value: Any) -> Record:
    there = [
        old
        for old in (paths(field).found(record) if "." in field else [record.get(field)])
        if not _is_blank(old)
    ]
    if there and _is_blank(value):
        return record
    if there and there != [value]:
        raise RecordError(
            f"has `{field}` already, with another value than `rename` would give it; rename that too"
        )
    if "." not in field:
        return record | {field: value}
    if not paths(field).found(record := _assigned(record, field, value)):
        raise RecordError(f"`{field}` can't be made, since an empty list stands in its way")
    return record


def with_required(fields: list[str], record: Record) -> Record:
    for field in fields:
        if any(map(_is_blank, each_at(record, field))):
            raise RecordError(f"lacks `{field}`, which is `required`", field=field)
    return record


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
