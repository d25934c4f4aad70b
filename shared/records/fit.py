"""Whether a record fits its collection's types and indexes."""

from ..text import shortened
from .natives import native, native_fields
from .paths import paths
from .settings import FieldType, Settings
from .storable import decode, refuse


class Fit:
    """The limits that a collection's own settings add."""

    def __init__(self, settings: Settings) -> None:
        self._compound = [fields for fields in settings.indexes if len(fields) > 1]
        self._natives: dict[str, FieldType] = {
            field: kinds[0] for field, kinds in native_fields(settings.types).items() if len(kinds) == 1
        }
        self.needed = bool(self._compound or self._natives)

    def checked(self, doc: bytes) -> bytes:
        record = decode(doc)
        for field, kind in self._natives.items():
            for value in paths(field).values(record):
                if isinstance(value, str) and native(value, kind) is None:
                    refuse(
                        [field], f"holds `{shortened(value)}`, which a BSON {kind} can't; store it as text"
                    )
        for fields in self._compound:
            if len(lists := paths(*fields).separate_lists(record)) > 1:
                refuse(lists[:1], f"and `{lists[1]}` are both lists, which one index can't cover; split it")
        return doc
