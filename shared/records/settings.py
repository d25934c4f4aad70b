"""A collection's settings: recorded by the extractor, acted on by the importer."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ..errors import UsageError

IdType = Literal["string", "int", "uuid", "objectid"]
FieldType = Literal[IdType, "float", "bool", "decimal", "date", "datetime", "binary"]
IndexType = Literal["text", "2dsphere"]
Types = dict[str, FieldType | list[FieldType]]
WriterKind = Literal["mapping", "handler", "program"]

# How databases, R and pandas write a missing value. They are null in a field that can't be text.
NULL_MARKERS = frozenset(("null", "NULL", "Null", "NA", "N/A", "n/a", "NaN", "\\N"))

MAX_INDEXES = 40
MAX_INDEX_FIELDS = 32
MAX_FIELD_CHARACTERS = 160

_NAME = re.compile(r"\w(?:[\w-]|\.(?=[\w-])){0,99}")
_RESERVED_PREFIXES = ("_tagledger", "system.", "sqlite_", "tagledger_index_")


class Index(Struct, frozen=True, omit_defaults=True):
    # One with a leading `-` descends.
    fields: list[str]
    unique: bool = False
    type: IndexType | None = None

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(field.removeprefix("-") for field in self.fields)

    @property
    def recorded(self) -> "list[str] | Index":
        """As the log spells it."""
        return self if self.unique or self.type else self.fields


class Settings(Struct, frozen=True, omit_defaults=True):
    writer: WriterKind = "mapping"
    types: Types = {}
    indexes: list[list[str] | Index] = []
    history: bool = False
    references: dict[str, str] = {}
    max_removed: int | str | None = None
    max_entities: int | None = None
    id_type: IdType = "string"
    # Whether values such as {"$oid": "…"} stand for BSON values.
    extended_json: bool = False

    @property
    def all_indexes(self) -> list[Index]:
        return [index if isinstance(index, Index) else Index(index) for index in self.indexes]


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


def _check_index(index: Index) -> None:
    if not 0 < len(index.paths) == len(set(index.paths)) <= MAX_INDEX_FIELDS:
        raise UsageError(f"An index takes 1 to {MAX_INDEX_FIELDS} different fields, not {index.fields}.")
    for field in index.paths:
        if re.search(r'(^|\.)(\$|\*?\.|\*?$)|["\\\x00]', field):
            raise UsageError(
                f"`{field}` can't be indexed: a part is empty or `*`, starts with `$`, or holds a "
                "quote or backslash. Copy it to a plain name with `set`, and index that."
            )
        if index.unique and re.search(r"^_origin(\.|$)|\.[0-9]+(\.|$)", field):
            raise UsageError(
                f"`{field}` can't be checked for a unique index, since it names `_origin` or a place in a "
                "list. Copy the value to a plain name with `set`, and index that."
            )
    if index.type and (index.unique or [*index.paths] != index.fields):
        raise UsageError(f"A {index.type} index is neither unique nor descending. Drop `unique` and any `-`.")


def check_settings(settings: Settings) -> Settings:
    if len(indexes := settings.all_indexes) > MAX_INDEXES:
        raise UsageError(f"A collection takes at most {MAX_INDEXES} indexes. Drop some.")
    for index in indexes:
        _check_index(index)
    if sum(index.type == "text" for index in indexes) > 1:
        raise UsageError("A collection takes one text index. List all its fields in that.")
    if any(len(field) > MAX_FIELD_CHARACTERS for field in [*settings.types, *settings.references]):
        raise UsageError(f"A typed or referring field takes at most {MAX_FIELD_CHARACTERS} characters.")
    limit = settings.max_removed
    if limit is not None and not re.fullmatch(r"off|[0-9]+|(100|[0-9]{1,2}(\.[0-9]+)?)%", str(limit)):
        raise UsageError(f"`max_removed` takes a count, a percentage such as `20%`, or `off`, not `{limit}`.")
    return settings
