"""Prepares the fields of records for display on a page. The templates use this module as `fields`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from ...shared.format.model import Change
from ...shared.queries.diff import FieldDelta, format_key_path, iter_leaves
from ...shared.queries.entities import find_display_name
from ...shared.records.fields import Record
from ...shared.records.storable import decode
from ...shared.text import shorten
from ..output.render import format_value, format_value_pair

# A list of changes shows at most this many fields of a change, and this many characters of a value.
# The entity's page has the rest.
MAX_FIELDS = 40
MAX_CHARACTERS = 4000

_MAX_COLUMNS = 5
_MAX_CELL_CHARACTERS = 60


class DisplayValue(NamedTuple):
    """A value as a page shows it: `short` at first, and `full` after a click."""

    short: str
    # This is empty if `short` is the whole value.
    full: str


class DisplayField(NamedTuple):
    """A changed field as a page shows it. An added field has no `old`, and a removed field no `new`."""

    name: str
    old: DisplayValue | None
    new: DisplayValue | None


def format_expandable(value: Any, short: str | None = None) -> DisplayValue:
    """Return a value's short and full text. `short`, if given, replaces the usual shortened JSON.

    The full text of a string is the string itself, and that of any other value is indented JSON.
    """
    text = format_value(value, full=True)
    short = short or format_value(value, full=False)
    if short == text:
        return DisplayValue(short, "")
    return DisplayValue(short, value if isinstance(value, str) else msgspec.json.format(text))


def format_field(delta: FieldDelta) -> DisplayField:
    """Return a changed field's old and new text. Long values are shortened around their first difference."""
    if delta.old is UNSET:
        return DisplayField(delta.field, None, format_expandable(delta.new))
    if delta.new is UNSET:
        return DisplayField(delta.field, format_expandable(delta.old), None)
    old, new = format_value_pair(delta.old, delta.new, full=False)
    return DisplayField(delta.field, format_expandable(delta.old, old), format_expandable(delta.new, new))


def entity_name(change: Change) -> str:
    """Return the record's name or title, to show beside its id, or "" if that would only repeat the id."""
    name = find_display_name(bytes(change.doc))
    return "" if name.casefold() == change.id.casefold() else name


def format_cell(value: Any) -> str:
    """Return a value shortened for a table's cell. A string has no quotes, and anything else is JSON."""
    return shorten(value if isinstance(value, str) else format_value(value, full=True), _MAX_CELL_CHARACTERS)


def build_entity_table(changes: Sequence[Change], sort_field: str) -> tuple[list[str], list[Record]]:
    """Return the fields to show as a table's columns, and the record of each change, for its rows.

    The columns are the commonest top-level fields that don't just repeat the id or the name, and a scalar
    counts twice as much as a list or a dict. `sort_field`, unless it is empty, is always among them.
    """
    records: list[Record] = [decode(bytes(change.doc)) for change in changes]
    scores = Counter[str]()
    for change, record in zip(changes, records, strict=True):
        already_shown = (change.id, find_display_name(bytes(change.doc)))
        for key, value in record.items():
            weight = 1 if isinstance(value, dict | list) else 2
            scores[key] += 0 if value in already_shown else weight
    columns = [key for key, score in scores.most_common(_MAX_COLUMNS) if score]
    if sort_field and sort_field not in columns:
        columns = [*columns[: _MAX_COLUMNS - 1], sort_field]
    return columns, records


def find_matching_field(change: Change, search_text: str) -> tuple[str, str] | None:
    """Return the first field whose value has a word of the search, and an excerpt with that word.

    A field that only repeats the id is skipped.
    """
    # A removal has no record.
    if not change.doc:
        return None
    words = search_text.lower().split()
    for path, value in iter_leaves(decode(bytes(change.doc))):
        if value == change.id:
            continue
        text = format_value(value, full=True)
        for word in words:
            start = text.lower().find(word)
            if start > _MAX_CELL_CHARACTERS:
                return format_key_path(path), "…" + shorten(text[start - 20 :], 2 * _MAX_CELL_CHARACTERS)
            if start >= 0:
                return format_key_path(path), shorten(text, 2 * _MAX_CELL_CHARACTERS)
    return None
