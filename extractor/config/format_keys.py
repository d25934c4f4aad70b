"""A collection's keys that say how its files are read."""

from collections.abc import Sequence
from typing import Annotated, Any

import webencodings
from pydantic import BeforeValidator, Field
from webencodings.labels import LABELS

from ...shared.errors import UsageError
from ...shared.text import did_you_mean
from ..formats import FormatName
from ..formats.base import Hints, as_written
from .fields import Keys, Text, Texts, checked, one_or_many


def _check_encoding(label: str) -> None:
    if webencodings.lookup(label) is None:
        raise UsageError(f"`{label}` is no encoding.{did_you_mean(label, LABELS)}")


def _check_columns(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise UsageError("Two columns have the same name. Rename one.")


def _marker(value: Any) -> Any:
    """YAML reads both `#` and `NULL` as nothing, which must not pass for the default."""
    if value is None:
        raise ValueError('It needs quotes, as in "#" or "NULL".')
    return "" if value is False else as_written(value) or value


# A collection's keys that can split a large value, or drop a part of it.
_SHRINKING_KEYS = ("records", "fields", "ignore", "where", "transform", "model")
_Marker = Annotated[str, BeforeValidator(_marker)]


class FormatKeys(Keys):
    format: FormatName | None = Field(None, description="By extension unless given.")
    encoding: Annotated[str, checked(_check_encoding)] | None = Field(
        None, description="Of files without a BOM; UTF-8 unless given."
    )
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$', description="Between the cells of a table.")
    columns: Annotated[Texts, checked(_check_columns)] = Field(
        [], description="The names, for a table without a header."
    )
    nulls: Annotated[list[_Marker], one_or_many(str)] = Field([], description="Cells that stand for null.")
    comment: Annotated[str | None, BeforeValidator(_marker)] = Field(
        None, description="The prefix of lines to pass over; # for `lines`, and none for tables."
    )
    sheet: Text | None = Field(None, description="A workbook's sheet, by name.")
    lists: Texts = Field([], description="XML elements that are lists even when there is one.")
    texts: Texts = Field([], description="XML elements that are read as their whole text.")

    def hints(self, id_columns: Sequence[str], named_columns: Sequence[str], *, keep_spelling: bool) -> Hints:
        return Hints(
            encoding=self.encoding,
            delimiter=self.delimiter,
            id_columns=tuple(id_columns),
            named_columns=tuple(named_columns),
            keep_spelling=keep_spelling,
            columns=tuple(self.columns),
            nulls=tuple(self.nulls),
            comment=self.comment,
            sheet=self.sheet,
            lists=tuple(self.lists),
            texts=tuple(self.texts),
            # A key of the subclass, Collection.
            records=tuple(getattr(self, "records", ())),
            stored_whole=self.model_fields_set.isdisjoint(_SHRINKING_KEYS)
            and "$key" not in self.model_dump_json(),
        )
