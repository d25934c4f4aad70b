"""Values and their differences, as a page shows them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from ...shared.format.model import Change
from ...shared.queries.deltas import Delta, leaves, spell
from ...shared.queries.names import readable_name
from ...shared.records.fields import Record
from ...shared.records.storable import decode
from ...shared.text import shortened
from ..output.render import pair_text, value_text

# A list of changes holds no more than this of each. The entity's page has the rest.
MOST_FIELDS = 40
MOST_CHARACTERS = 4000

_MOST_COLUMNS = 5
_CELL_CHARACTERS = 60


class Value(NamedTuple):
    short: str
    # Empty if `short` is all of it.
    whole: str


class Field(NamedTuple):
    name: str
    old: Value | None
    new: Value | None


def shown_value(value: Any, short: str | None = None) -> Value:
    text = value_text(value, full=True)
    short = short or value_text(value, full=False)
    if short == text:
        return Value(short, "")
    return Value(short, value if isinstance(value, str) else msgspec.json.format(text))


def shown_field(delta: Delta) -> Field:
    if delta.old is UNSET:
        return Field(delta.field, None, shown_value(delta.new))
    if delta.new is UNSET:
        return Field(delta.field, shown_value(delta.old), None)
    old, new = pair_text(delta.old, delta.new, full=False)
    return Field(delta.field, shown_value(delta.old, old), shown_value(delta.new, new))


def name_beside(change: Change) -> str:
    """Empty if it would only repeat the id."""
    name = readable_name(bytes(change.doc))
    return "" if name.casefold() == change.id.casefold() else name


def cell_text(value: Any) -> str:
    return shortened(value if isinstance(value, str) else value_text(value, full=True), _CELL_CHARACTERS)


def table_of(changes: Sequence[Change], wanted: str) -> tuple[list[str], list[Record]]:
    """The columns are the commonest fields that say more than the id and name, plain ones first."""
    records: list[Record] = [decode(bytes(change.doc)) for change in changes]
    scores = Counter[str]()
    for change, record in zip(changes, records, strict=True):
        said = (change.id, readable_name(bytes(change.doc)))
        for key, value in record.items():
            scores[key] += 0 if value in said else 1 if isinstance(value, dict | list) else 2
    columns = [key for key, score in scores.most_common(_MOST_COLUMNS) if score]
    return columns if not wanted or wanted in columns else [*columns[: _MOST_COLUMNS - 1], wanted], records


def matching_field(change: Change, text: str) -> tuple[str, str] | None:
    """The first field that has a word of the text, and its value from just before that."""
    for path, value in leaves(decode(bytes(change.doc))) if change.doc else ():
        spelled = value_text(value, full=True)
        for word in text.lower().split() if value != change.id else ():
            if (start := spelled.lower().find(word)) >= 0:
                lead = "…" if start > _CELL_CHARACTERS else ""
                return spell(path), lead + shortened(
                    spelled[start - 20 if lead else 0 :], 2 * _CELL_CHARACTERS
                )
    return None
