"""Defines the config's keys as pydantic models, and the checks that involve several keys.

`tagledger schema` prints the models' names, docstrings and field descriptions, so write them for users.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from webencodings.labels import LABELS

from ...shared.errors import UsageError
from ...shared.format.model import Follow
from ...shared.log.address import resolve_address
from ...shared.records.fields import is_list, is_mapping
from ...shared.records.paths import WILDCARD, is_within, split_at_difference
from ...shared.records.settings import (
    FieldTypes,
    IdType,
    Index,
    IndexType,
    Settings,
    check_collection_name,
    check_distinct_names,
    check_name,
    check_settings,
)
from ...shared.text import did_you_mean
from ..formats import FormatName
from ..formats.base import scalar_to_text
from ..formats.regional import DateOrder, DecimalMark
from ..globs import Globs
from .expressions import compile_expression, fields_read, top_level_fields, uses_variable

DEFAULT_CONFIG = "tagledger.yaml"


class ConfigKeyError(UsageError, ValueError):
    """A mistake in the config, with the path to the key that is at fault.

    The path, `keys`, starts at the part of the config that noticed the mistake, and is later used to find the
    line. It is a ValueError too, since pydantic reports no other exception of a validator.
    """

    def __init__(self, keys: tuple[str | int, ...], message: str) -> None:
        super().__init__(message)
        self.keys = keys


def _checked_by(check: Callable[[Any], object]) -> AfterValidator:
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


def _one_or_many(item_type: Any) -> BeforeValidator:
    """Return a validator that accepts a single item in place of a list: `id: sku` means `id: [sku]`."""
    return BeforeValidator(
        lambda value: value if is_list(value) else [value], json_schema_input_type=item_type | list[item_type]
    )


# Text is a string that isn't empty. A YAML number such as 1.10 is accepted, as the text that was written.
Text = Annotated[str, BeforeValidator(lambda value: scalar_to_text(value) or value), Field(min_length=1)]
Texts = Annotated[list[Text], _one_or_many(str)]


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
    encoding: Annotated[str, _checked_by(_check_encoding)] | None = Field(
        None, description="Of files without a BOM; UTF-8 unless given."
    )
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]$', description="Between the cells of a table.")
    columns: Annotated[Texts, _checked_by(_check_columns)] = Field(
        [], description="The names, for a table without a header."
    )
    nulls: Annotated[list[_Marker], _one_or_many(str)] = Field([], description="Cells that stand for null.")
    comment: Annotated[str | None, BeforeValidator(_marker_text)] = Field(
        None, description="The prefix of lines to pass over; # for `lines`, and none for tables."
    )
    sheet: Text | None = Field(None, description="A workbook's sheet, by name.")
    lists: Texts = Field([], description="XML elements that are lists even when there is one.")
    texts: Texts = Field([], description="XML elements that are read as their whole text.")


def _check_hook_name(spec: str) -> None:
    module, _, name = spec.partition(":")
    if not name.isidentifier() or not all(part.isidentifier() for part in module.split(".")):
        raise UsageError(f"Write a hook as `module:name`, such as `hooks:parse`, not `{spec}`.")


Name = Annotated[Text, _checked_by(check_name)]
Expression = Annotated[Text, _checked_by(compile_expression)]
Expressions = Annotated[list[Expression], _one_or_many(str)]
HookName = Annotated[str, _checked_by(_check_hook_name)]


class SourceDefaults(ConfigModel):
    """The keys of a source other than `url`. Under `defaults`, they apply to every source."""

    follow: Follow = Field("tags", description="Which revisions to read.")
    branch: Text | None = Field(None, description="The branch to follow, or that tags must be on.")
    tags: Texts = Field([], description="Globs that select tags; a leading ! excludes.")
    prereleases: bool = Field(False, description="Whether to take pre-release tags too.")
    since: Text | None = Field(None, description="The first tag, version, commit or date to read.")
    handler: HookName | None = Field(None, description="A hook called for each revision.")
    token_file: Text | None = Field(None, description="A file that holds a token, or user:token.")
    allowed_signers: Text | None = Field(None, description="A file of SSH keys that must sign each revision.")
    timeout: float = Field(60, gt=0, description="Seconds of silence after which a remote has failed.")


class Source(SourceDefaults):
    """A git repository, and the choice of its revisions to read."""

    url: Text = Field(description="A git URL or local path; ${VAR} expands.")


class IndexKeys(ConfigModel):
    """A database index on one or more fields of a collection."""

    fields: Texts = Field(description="Dotted fields; a leading - descends.")
    unique: bool = Field(False, description="Whether two entities may not share a value.")
    type: IndexType | None = Field(None, description="For searching words, or places.")


def _expand_index(value: Any) -> Any:
    """Accept an index that is written as its fields alone: `name` means `{fields: name}`."""
    return value if is_mapping(value) else {"fields": value}


_IndexInput = str | list[str] | IndexKeys
_Index = Annotated[IndexKeys, BeforeValidator(_expand_index, json_schema_input_type=_IndexInput)]


class Collection(FormatKeys):
    """A collection: which files to read, how to turn them into records, and how to store the result."""

    sources: Texts = Field([], alias="from", description="Source names or globs; a leading ! excludes.")
    builtin: Literal["tags", "repositories"] | None = Field(None, description="In place of `files`.")
    files: Texts = Field([], description="Globs; a leading ! excludes.")
    max_file_mb: float = Field(256, gt=0, description="A larger file is a problem.")
    records: Expressions = Field([], description="JMESPath to the records, or a list of steps.")
    rename: dict[Text, Text] = Field({}, description="Old dotted field -> its new name.")
    where: Expression | None = Field(None, description="An expression that keeps a record.")
    set: dict[str, Expression] = Field({}, description="New field -> expression.")
    id: Expressions = Field(["$path"], min_length=1, description="An expression, or a list of them.")
    id_type: IdType | None = Field(None, description="The type of `_id` in MongoDB. Default: string.")
    required: Texts = Field([], description="Dotted fields whose absence rejects a record.")
    merge: bool = Field(False, description="Whether records that share an id are layers of one entity.")
    fields: Texts = Field([], description="Keep only these dotted fields.")
    ignore: Texts = Field([], description="Drop these dotted fields.")
    check_names: bool = Field(True, description="Whether to look for field names that no record has.")
    types: FieldTypes = Field({}, description="Dotted field -> type, [type] for a list, or alternatives.")
    extended_json: bool = Field(True, description="Whether $oid, $date and the like are BSON values.")
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2024.")
    decimal_mark: DecimalMark | None = Field(None, description="How to read 1,234.")
    parse: HookName | None = Field(None, description="A hook in place of `format` and `records`.")
    transform: HookName | None = Field(None, description="A hook called for each record.")
    model: HookName | None = Field(None, description="A pydantic model that validates each record.")
    on_missing: Literal["remove", "keep"] = Field("remove", description="When a record leaves its file.")
    references: dict[str, Text] = Field({}, description="Field -> collection, checked by `verify`.")
    indexes: Annotated[list[_Index], _one_or_many(_IndexInput)] = Field([], description="Fields to index.")
    history: bool = Field(False, description="Whether to fill <collection>_history.")
    max_removed: Annotated[int | str | None, BeforeValidator(lambda v: "off" if v is False else v)] = Field(
        None, description="A count, a percentage or off."
    )
    max_entities: int | None = Field(None, ge=0, description="The importer refuses more.")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        """Reject a collection whose keys are valid one by one, but incomplete or in conflict together."""
        if not self.builtin and all(glob.startswith("!") for glob in self.files):
            raise ValueError("It needs `files` (a glob such as `data/*.json`) or `builtin`.")
        replaced_keys = {
            "builtin": ("files", "format", "records", "parse", "id", "id_type"),
            "parse": ("records", *FormatKeys.model_fields),
            "model": ("types",),
        }
        for key, replaced in replaced_keys.items():
            clash = min(self.model_fields_set.intersection(replaced), default=None)
            if clash and getattr(self, key):
                raise ConfigKeyError((clash,), f"`{key}` takes the place of `{clash}`. Drop one.")
        self._check_renames()
        self._check_merge()
        if [] in self.types.values():
            raise ConfigKeyError(("types",), "A list of types needs at least one type.")
        # Each setting is checked alone, so that an error can name its key.
        for key in ("types", "references", "indexes", "max_removed"):
            try:
                check_settings(Settings(**{key: getattr(self.settings, key)}))
            except UsageError as error:
                raise ConfigKeyError((key,), str(error)) from None
        return self

    def _check_renames(self) -> None:
        """Reject a misplaced `*` in `rename`, and a field's old name in `fields` or `ignore`."""
        for old, new in self.rename.items():
            # The rests follow the parent that the names share: `a.b.c` and `a.d` leave `b.c` and `d`.
            _, old_rest, new_rest = split_at_difference(old, new)
            if WILDCARD in (*old_rest.split("."), *new_rest.split(".")):
                rule = "A `*` must be at the same place in both names, before they differ"
                raise ConfigKeyError(("rename", old), f"{rule}, unlike in `{old}`.")
            if old in self.rename.values():  # Another field takes this name, so it stays valid.
                continue
            for key in ("fields", "ignore"):
                for name in getattr(self, key):
                    if is_within(name, old):
                        renamed = new + name.removeprefix(old)
                        message = f"`rename` comes first, so write `{renamed}` for `{name}`."
                        raise ConfigKeyError((key,), message)

    def _check_merge(self) -> None:
        """Reject a `where` or `model` that can't work on the partial records of `merge`."""
        if self.merge and self.where and top_level_fields(self.where):
            message = "With `merge`, a layer may lack the fields that it reads. Filter in `records` instead."
            raise ConfigKeyError(("where",), message)
        if self.merge and self.model and not self.fields:
            reason = "With `merge`, layers are recorded before the model sees them."
            raise ConfigKeyError(("model",), f"{reason} Name what to keep in `fields`.")

    @property
    def settings(self) -> Settings:
        """The keys that are recorded in the log for the importer, such as types, indexes and guards."""
        return Settings(
            types=self.types,
            indexes=[Index(index.fields, index.unique, index.type).log_form for index in self.indexes],
            history=self.history,
            references=self.references,
            max_removed=self.max_removed,
            max_entities=self.max_entities,
            id_type=self.id_type or "string",
        )

    @property
    def expressions(self) -> dict[tuple[str | int, ...], str]:
        """The expressions of `set`, `id` and `where`, by their paths in the config, such as `("id", 0)`."""
        texts: dict[tuple[str | int, ...], str] = {("set", field): text for field, text in self.set.items()}
        for number, text in enumerate(self.id):
            texts["id", number] = text
        if self.where:
            texts["where",] = self.where
        return texts

    def with_dependencies(self, expressions: list[str]) -> list[str]:
        """Return the expressions, followed by those of `set` that they depend on, directly or indirectly.

        With `set: {slug: lower(name)}`, `["slug"]` gives `["slug", "lower(name)"]`.
        """
        needed = dict.fromkeys(expressions)
        # A field of `set` can read only those before it, so one pass from the last finds them all.
        for field, text in reversed(self.set.items()):
            if any(field in fields_read(other) for other in needed):
                needed[text] = None
        return list(needed)

    @property
    def per_tag(self) -> bool:
        """Whether each tag has entities of its own, which is so when the id depends on the tag."""
        return self.builtin == "tags" or any(
            uses_variable(text, "$tag") for text in self.with_dependencies(self.id)
        )


# `_apply_defaults` turns a bare URL into keys. This only tells the JSON Schema that one is allowed.
_SourceOrUrl = Annotated[Source, BeforeValidator(lambda value: value, json_schema_input_type=str | Source)]


class Config(ConfigModel):
    """A tagledger config. Paths in it are relative to `folder`."""

    name: Name | None = Field(None, description="The log's name, fixed from run 1; `default` if not given.")
    changelogs: Text = Field("changelogs", description="The log's folder, or an s3://, gs:// or az:// URL.")
    defaults: SourceDefaults | None = Field(None, description="Keys common to all sources.")
    sources: dict[Name, _SourceOrUrl] = Field(min_length=1, description="Name -> URL, or its keys.")
    collections: dict[Annotated[str, _checked_by(check_collection_name)], Collection] = Field(
        {}, description="Name -> mapping."
    )
    _folder: Path = Path()
    _file: Path | None = None

    @property
    def folder(self) -> Path:
        """The absolute folder that the config's paths and hooks are relative to."""
        return self._folder.absolute()

    @property
    def file(self) -> Path | None:
        """The file that the config was read from, or None if it was given as a dict."""
        return self._file

    @property
    def log_address(self) -> Path | str:
        """The log's folder, or the URL of its bucket."""
        return resolve_address(self.changelogs, self._folder)

    def set_location(self, folder: Path, file: Path | None) -> Self:
        """Note the folder and the file that the config came from, and return the config."""
        self._folder = folder
        self._file = file
        return self

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, keys: Any) -> Any:
        """Turn each source that is a bare URL into a dict, and fill in its missing keys from `defaults`."""
        if not is_mapping(keys) or not is_mapping(keys.get("sources")):
            return keys
        sources: dict[str, Any] = keys["sources"]
        defaults: dict[str, Any] = keys["defaults"] if is_mapping(keys.get("defaults")) else {}
        expanded = {name: value if is_mapping(value) else {"url": value} for name, value in sources.items()}
        return keys | {"sources": {name: defaults | source for name, source in expanded.items()}}

    def sources_of(self, collection: Collection) -> list[str]:
        """Return the names of the sources that a collection reads, in the order of its `from`.

        Without `from`, it reads every source. A source that several globs match is sorted by the last.
        """
        globs = Globs(collection.sources, paths=False)
        return sorted(filter(globs.matches, self.sources), key=globs.rank)

    @model_validator(mode="after")
    def _check_collections(self) -> Self:
        """Reject a config that records nothing, or whose collections don't fit each other or the sources."""
        if not self.collections and not any(source.handler for source in self.sources.values()):
            raise ConfigKeyError(("collections",), "It needs `collections`, or a source with a `handler`.")
        try:
            check_distinct_names({name: collection.settings for name, collection in self.collections.items()})
        except UsageError as error:
            raise ConfigKeyError(("collections",), str(error)) from None
        for name, collection in self.collections.items():
            self._check_sources_of(name, collection)
        return self

    def _check_sources_of(self, name: str, collection: Collection) -> None:
        """Reject a missing or unmatched `from`, and a per-tag collection on a source that follows no tags."""
        keys = ("collections", name)
        # A builtin collection is about the sources themselves, so it takes them all by default.
        if not collection.sources and len(self.sources) > 1 and not collection.builtin:
            message = 'It needs `from`, as there are several sources. `from: "*"` takes all.'
            raise ConfigKeyError(keys, message)
        for glob in collection.sources:
            if not glob.startswith("!") and not any(map(Globs([glob], paths=False).matches, self.sources)):
                hint = did_you_mean(glob, self.sources)
                raise ConfigKeyError((*keys, "from"), f"No source matches `{glob}`.{hint}")
        if collection.per_tag:
            for source in self.sources_of(collection):
                if self.sources[source].follow != "tags":
                    message = f"It has entities per tag, so the source `{source}` needs `follow: tags`."
                    raise ConfigKeyError(keys, message)
