"""Defines the field types and base classes from which the config's pydantic models are built."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import webencodings
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from webencodings.labels import LABELS

from ...shared.errors import UsageError
from ...shared.records.fields import is_list
from ...shared.text import did_you_mean
from ..formats import FormatName
from ..formats.base import ReadHints, scalar_to_text

# These keys of a collection can split a large value into records, or drop a part of it.
_SHRINKING_KEYS = ("records", "fields", "ignore", "where", "transform", "model")


def checked_by(check: Callable[[Any], object]) -> AfterValidator:
    """Return a validator that calls `check` on a value, and keeps the value.

    A UsageError from `check` becomes a ValueError, so that pydantic reports which key it belongs to.
    """

    def validate(value: Any) -> Any:
        try:
            check(value)
        except UsageError as error:
            raise ValueError(error) from None
        return value

    return AfterValidator(validate)


def one_or_many(item_type: Any) -> BeforeValidator:
    """Return a validator that accepts a single item in place of a list: `id: sku` means `id: [sku]`."""
    return BeforeValidator(
        lambda value: value if is_list(value) else [value], json_schema_input_type=item_type | list[item_type]
    )


# Text is a string that isn't empty. A YAML number such as 1.10 is accepted, as the text that was written.
Text = Annotated[str, BeforeValidator(lambda value: scalar_to_text(value) or value), Field(min_length=1)]
Texts = Annotated[list[Text], one_or_many(str)]


class ConfigModel(BaseModel):
    """The base of every part of the config. It is immutable, and rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _check_encoding(label: str) -> None:
    if webencodings.lookup(label) is None:
        raise UsageError(f"`{label}` is no encoding.{did_you_mean(label, LABELS)}")


def _check_columns(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise UsageError("Two columns have the same name. Rename one.")


def _marker_text(value: Any) -> Any:
    """Return a value of `comment` or `nulls` as text. `false` gives the empty string.

    None is refused: YAML reads an unquoted `#` or `NULL` as None, which must not pass for the default.
    """
    if value is None:
        raise ValueError('It needs quotes, as in "#" or "NULL".')
    return "" if value is False else scalar_to_text(value) or value


_Marker = Annotated[str, BeforeValidator(_marker_text)]


class FormatKeys(ConfigModel):
    """The keys of a collection that say how its files are parsed. `Collection` adds all the others."""

    format: FormatName | None = Field(None, description="By extension unless given.")
    encoding: Annotated[str, checked_by(_check_encoding)] | None = Field(
        None, description="Of files without a BOM; UTF-8 unless given."
    )
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$', description="Between the cells of a table.")
    columns: Annotated[Texts, checked_by(_check_columns)] = Field(
        [], description="The names, for a table without a header."
    )
    nulls: Annotated[list[_Marker], one_or_many(str)] = Field([], description="Cells that stand for null.")
    comment: Annotated[str | None, BeforeValidator(_marker_text)] = Field(
        None, description="The prefix of lines to pass over; # for `lines`, and none for tables."
    )
    sheet: Text | None = Field(None, description="A workbook's sheet, by name.")
    lists: Texts = Field([], description="XML elements that are lists even when there is one.")
    texts: Texts = Field([], description="XML elements that are read as their whole text.")

    def hints(
        self, id_columns: Sequence[str], named_columns: Sequence[str], *, keep_spelling: bool
    ) -> ReadHints:
        """Return these keys as the options that a format's parser takes.

        `id_columns` are the fields that the id is made from, and `named_columns` are the fields that the
        mapping mentions. Both help to recognise a table's header. With `keep_spelling`, a number remembers
        how it was written.
        """
        return ReadHints(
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
            # `records` is a key of the subclass, Collection.
            records=tuple(getattr(self, "records", ())),
            stored_whole=self.model_fields_set.isdisjoint(_SHRINKING_KEYS)
            and "$key" not in self.model_dump_json(),
        )
