"""A collection's settings: recorded by the extractor, acted on by the importer."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ..errors import UsageError

FieldType = Literal["string", "int", "float", "bool", "decimal", "date", "datetime"]
Types = dict[str, FieldType | list[FieldType]]
WriterKind = Literal["mapping", "handler", "program"]

# How databases, R and pandas write a missing value. They are null in a field that can't be text.
NULL_MARKERS = frozenset(("null", "NULL", "NA", "N/A", "NaN", "\\N"))

MAX_INDEXES = 40
MAX_INDEX_FIELDS = 32
MAX_FIELD_CHARACTERS = 160

_NAME = re.compile(r"\w(?:[\w-]|\.(?=[\w-])){0,99}")
_RESERVED_PREFIXES = ("_tagledger", "system.", "sqlite_", "tagledger_index_")


class Settings(Struct, frozen=True, omit_defaults=True):
    writer: WriterKind = "mapping"
    types: Types = {}
    indexes: list[list[str]] = []
    history: bool = False
    references: dict[str, str] = {}
    max_removed: int | str | None = None
    max_entities: int | None = None


def alternatives(listed: FieldType | list[FieldType]) -> list[FieldType]:
    return listed if isinstance(listed, list) else [listed]


def history_name(collection: str) -> str:
    return f"{collection}_history"


def stored_names(collections: Mapping[str, Settings]) -> list[str]:
    """The database collections that these settings fill."""
    return [*collections, *(history_name(name) for name, kept in collections.items() if kept.history)]


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name) or len(name.encode()) > 100:
        raise UsageError(f"`{name}` can't be a name. Use up to 100 letters, digits, `_`, `-` or inner dots.")
    return name


def check_collection_name(name: str) -> str:
    if check_name(name).lower().startswith(_RESERVED_PREFIXES):
        raise UsageError(f"`{name}` starts with a prefix that databases or tagledger reserve. Rename it.")
    return name


def check_distinct(collections: Mapping[str, Settings]) -> None:
    """SQLite ignores letter case in table names, and history takes a name of its own."""
    seen: set[str] = set()
    for name in stored_names(collections):
        if name.lower() in seen:
            raise UsageError(
                f"Two collections would share the name `{name}` (letter case aside, and counting "
                "`<collection>_history`). Rename one, or run `extract --prune` if one has left the config."
            )
        seen.add(name.lower())


def check_settings(settings: Settings) -> Settings:
    if len(settings.indexes) > MAX_INDEXES:
        raise UsageError(f"A collection takes at most {MAX_INDEXES} indexes. Drop some.")
    for fields in settings.indexes:
        if not 0 < len(fields) == len(set(fields)) <= MAX_INDEX_FIELDS:
            raise UsageError(f"An index takes 1 to {MAX_INDEX_FIELDS} different fields, not {fields}.")
        for field in fields:
            if re.search(r'(^|\.)(\$|\*?\.|\*?$)|["\\\x00]', field):
                raise UsageError(
                    f"`{field}` can't be indexed: a part is empty or `*`, starts with `$`, or holds a "
                    "quote or backslash. Copy it to a plain name with `set`, and index that."
                )
    if any(len(field) > MAX_FIELD_CHARACTERS for field in [*settings.types, *settings.references]):
        raise UsageError(f"A typed or referring field takes at most {MAX_FIELD_CHARACTERS} characters.")
    limit = settings.max_removed
    if limit is not None and not re.fullmatch(r"off|[0-9]+|(100|[0-9]{1,2}(\.[0-9]+)?)%", str(limit)):
        raise UsageError(f"`max_removed` takes a count, a percentage such as `20%`, or `off`, not `{limit}`.")
    return settings
