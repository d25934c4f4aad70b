"""A collection's keys that say how its files are read."""

from collections.abc import Sequence
from typing import Annotated

import webencodings
from pydantic import Field
from webencodings.labels import LABELS

from ...shared.errors import UsageError
from ...shared.text import did_you_mean
from ..formats import FormatName
from ..formats.base import Hints
from .fields import Keys, checked


def _check_encoding(label: str) -> None:
    if webencodings.lookup(label) is None:
        raise UsageError(f"`{label}` is no encoding.{did_you_mean(label, LABELS)}")


class FormatKeys(Keys):
    format: FormatName | None = Field(None, description="By extension unless given.")
    encoding: Annotated[str, checked(_check_encoding)] = Field("utf-8", description="Of files without a BOM.")
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$', description="Between the cells of a table.")

    def hints(self, id_columns: Sequence[str], named_columns: Sequence[str], *, keep_spelling: bool) -> Hints:
        return Hints(self.encoding, self.delimiter, tuple(id_columns), tuple(named_columns), keep_spelling)
