"""Extended JSON in a mapping: checking a record's values, and what they tell of the collection."""

from typing import Any

from msgspec import structs

from ...shared.records.extended import MalformedError, is_wrapper, parsed
from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.settings import Settings
from ...shared.text import shortened
from ..problems import RecordError
from .parsed import Parsed


class Inspection:
    """A step that passes each record on as it is, unless a value is malformed."""

    def __init__(self) -> None:
        self.found = False

    def __call__(self, record: Record) -> Record:
        for field, value in record.items():
            try:
                if isinstance(value, (dict, list)):
                    self._look(value)
            except MalformedError as error:
                raise RecordError(
                    f"field `{shortened(field)}` has a malformed `{error}`; mend it, or set "
                    "`extended_json: false` if it is ordinary data",
                    field=field,
                ) from None
        return record

    def _look(self, value: Any) -> None:
        if is_wrapper(value):
            parsed(value)
            self.found = True
        else:
            for item in value.values() if is_mapping(value) else value if is_list(value) else ():
                self._look(item)


def learnt(settings: Settings, file: Parsed, *, is_empty: bool) -> Settings:
    """The first ids decide. Release 1.0.0 made text of a plain number, and its entities keep that."""
    if file.extended and not settings.extended_json:
        settings = structs.replace(settings, extended_json=True)
    if file.id_types and settings.id_type == "string" and (is_empty or file.id_types[0] != "int"):
        settings = structs.replace(settings, id_type=file.id_types[0])
    return settings
