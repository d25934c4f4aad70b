"""A collection's mapping as a pure function: one file -> Parsed."""

import hashlib
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from pydantic import BaseModel

from ...shared.errors import UnstorableError, UsageError
from ...shared.records.fields import Record, is_mapping
from ...shared.records.fit import Fit
from ...shared.records.paths import paths
from ...shared.records.settings import Types, alternatives, check_settings
from ...shared.records.storable import encode, encode_all
from ...shared.text import shortened
from .. import formats
from ..config.expressions import File, Parent, compile_expression, fields_read
from ..config.schema import Collection
from ..formats.base import Content, Hints
from ..globs import Globs
from ..hooks.load import describe, load_hook
from ..hooks.model_codec import ModelCodec
from ..problems import FileError, RecordError
from .coercion import Coercion
from .ids import Identifier, SpellingNeeded, duplicates
from .locate import Locator
from .names import named_fields, unmatched
from .parsed import Parsed
from .rows import DROPPED, Rows

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_NOT_ABOUT_RECORDS = {
    "sources",
    "references",
    "indexes",
    "history",
    "max_removed",
    "max_entities",
    "check_names",
}
_BUILTIN_IDS = {"tags": ["source", "name"], "repositories": ["name"]}
_BUILTIN_TYPES: Types = {"date": "datetime"}


class Context(NamedTuple):
    """What a `transform` hook learns about a record's place."""

    path: str
    key: str | None
    parent: Any
    root: Any
    source: str


class _Values(NamedTuple):
    """What the steps need to know of a file's values."""

    cells: bool = False
    # The table's, if it was read as text.
    delimiter: str | None = None
    shared: bool = False
    may_be_nan: bool = True
    floats_unspelled: bool = False


_HOOK_VALUES = _Values()


class Mapper:
    def __init__(self, name: str, config: Collection, folder: Path) -> None:
        self.name = name
        self.config = config
        self.files = Globs(config.files, paths=True)
        self.max_bytes = int(config.max_file_mb * 1_000_000)
        hooks = {
            key: load_hook(spec, folder)
            for key in ("parse", "transform", "model")
            if (spec := getattr(config, key))
        }
        self._parse = hooks["parse"].target if config.parse else None
        self._transform = hooks["transform"].target if config.transform else None
        self._model = _model_codec(hooks["model"].target, config.model) if config.model else None
        self._types = _BUILTIN_TYPES | config.types if config.builtin else config.types
        types = self._model.types if self._model else self._types
        self.settings = check_settings(msgspec.structs.replace(config.settings, types=types))
        self._fit = Fit(self.settings)
        self._coercion = cache(partial(Coercion, self._types, config.date_order, config.decimal_mark))

        self._ids = Identifier(_BUILTIN_IDS[config.builtin] if config.builtin else config.id)
        self._locator = Locator(config.records, [*config.id, *config.set.values()])
        self._set = {field: compile_expression(text) for field, text in config.set.items()}
        self._named = named_fields(config) if config.check_names else {}
        self._hints = self._format_hints()
        # With `$tag` in a field, an untouched file gives other records at each revision.
        self.reads_everything = config.per_tag or bool(config.builtin) or "$tag" in config.set.values()

        described = config.model_dump(exclude=_NOT_ABOUT_RECORDS, exclude_defaults=True)
        compound = [fields for fields in config.indexes if len(fields) > 1]
        parts = [described, compound, [hook.fingerprint for hook in hooks.values()]]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]

    def _format_hints(self) -> Hints:
        config = self.config
        ids = [name for text in config.id for name in fields_read(config.set.get(text, text))]
        named = [name for text in config.set.values() for name in fields_read(text)]
        named += [name for name in (*named_fields(config), *self.settings.types) if name not in config.set]
        kinds = {kind for listed in self.settings.types.values() for kind in alternatives(listed)}
        return config.hints(
            () if config.transform or config.records else tuple(ids),
            (*ids, *named),
            # A `transform` can't be run a second time, as a file with an id such as 1.10 is.
            keep_spelling=bool(kinds & {"string", "decimal"} or config.transform),
        )

    def slowness(self, path: str) -> int:
        name = self.config.format or formats.format_of(path)
        return formats.FORMATS[name].slowness if name else 1

    def __call__(self, file: File, data: bytes) -> Parsed:
        if not data:
            return Parsed.unreadable(
                "empty", "is empty (zero bytes); delete the file if its records should go"
            )
        if data.startswith(_LFS_POINTER):
            return Parsed.unreadable(
                "lfs-pointer", "is a Git LFS pointer; commit the data itself, or exclude the file"
            )
        try:
            if self._parse:
                return self.from_records(file, self._call_parse(file, data))
            try:
                return self._read(file, data, self._hints)
            except SpellingNeeded:
                return self._read(file, data, replace(self._hints, keep_spelling=True))
        except FileError as error:
            return Parsed(problems=[error.problem])
        except ValueError as error:  # Such as an integer with more digits than Python converts.
            return Parsed.unreadable("syntax", f"can't be read: {shortened(ascii(str(error)), 200)}")

    def from_records(self, file: File, records: list[Record]) -> Parsed:
        rows = Rows([])
        rows.add(records, Parent(records, None, None, records, file), by_key=False)
        return self._map(rows, _HOOK_VALUES)

    def _call_parse(self, file: File, data: bytes) -> list[Record]:
        assert self._parse
        try:
            records = list(self._parse(file.path, data))
        except (Exception, SystemExit) as error:
            raise FileError("hook", f"its `parse` hook {describe(error)}") from None
        if not all(map(is_mapping, records)):
            raise FileError(
                "hook", "its `parse` hook gave something other than dicts; yield one dict per record"
            )
        return records

    def _read(self, file: File, data: bytes, hints: Hints) -> Parsed:
        kind = formats.format_for(file.path, self.config.format)
        return self._locate(file, kind, kind.read(data, hints), spelled=hints.keep_spelling)

    def from_content(self, file: File, content: Content) -> Parsed:
        """For a file that was read already, with its spellings kept. It can be mapped many times."""
        try:
            return self._locate(
                file, formats.format_for(file.path, self.config.format), content, spelled=True
            )
        except FileError as error:
            return Parsed(problems=[error.problem])

    def _locate(self, file: File, kind: formats.Format, content: Content, *, spelled: bool) -> Parsed:
        rows = self._locator.rows(file, content)
        if rows is None:
            return Parsed(absence=self._locator.absence(content))
        unspelled = kind.drops_spelling and not spelled
        # A reader that keeps spellings makes floats itself, and 1e999 is then infinity.
        may_be_nan = kind.has_nan or (kind.drops_spelling and not unspelled)
        return self._map(
            rows, _Values(kind.cells, content.delimiter, kind.shares_values, may_be_nan, unspelled)
        )

    def _map(self, rows: Rows, values: _Values) -> Parsed:
        """The steps of a mapping, in their documented order."""
        if self._set:
            rows.values = rows.evaluate("expression", self._with_set_fields)
        if self._transform and rows.values:
            self._run_transform(rows, values)
            if not rows.values and not rows.problems:
                return Parsed(sifted="had all its records dropped by `transform`, which returned None")
        self._ids.assign(rows, floats_unspelled=values.floats_unspelled)
        never_seen = unmatched(rows.values, self._named) if self._named and rows.values else None
        self._trim(rows)
        self._normalise(rows, values)
        return Parsed(self._encoded(rows, values), rows.problems, unmatched=never_seen)

    def _run_transform(self, rows: Rows, values: _Values) -> None:
        if values.shared:  # The hook may edit them in place.
            rows.values = rows.attempt("no-id", deepcopy, rows.values)
        rows.values = rows.without_dropped(rows.evaluate("no-id", self._call_transform))

    def _trim(self, rows: Rows) -> None:
        if self.config.fields:
            rows.values = rows.attempt("unstorable", paths(*self.config.fields).only, rows.values)
        if self.config.ignore:
            rows.values = rows.attempt("unstorable", paths(*self.config.ignore).without, rows.values)

    def _normalise(self, rows: Rows, values: _Values) -> None:
        if self._types:
            rows.values = rows.attempt("type", self._coercion(values.delimiter), rows.values)
        if self._model:
            rows.values = rows.attempt("model", partial(self._call_model, cells=values.cells), rows.values)

    def _encoded(self, rows: Rows, values: _Values) -> dict[str, bytes]:
        nan_free = not (values.may_be_nan or self._set or self._transform or self._model)
        docs = encode_all(rows.values, nan_free=nan_free) or rows.attempt("unstorable", encode, rows.values)
        if self._fit.needed:
            docs = rows.attempt("unstorable", self._fit.checked, docs)
        records = dict(zip(rows.ids, docs, strict=True))
        if len(records) < len(docs):
            rows.problems += duplicates(rows, docs)
        return records

    def _with_set_fields(self, record: Record, key: str | None, parent: Parent) -> Record:
        return record | {field: expression(record, key, parent) for field, expression in self._set.items()}

    def _call_transform(self, record: Record, key: str | None, parent: Parent) -> Any:
        assert self._transform
        try:
            result = self._transform(
                record, Context(parent.file.path, key, parent.value, parent.root, parent.file.source)
            )
        except (Exception, SystemExit) as error:
            raise FileError("hook", f"its `transform` hook {describe(error)}") from None
        if result is not None and not is_mapping(result):
            raise FileError(
                "hook", f"its `transform` hook returned a {type(result).__name__}; return a dict or None"
            )
        return DROPPED if result is None else result

    def _call_model(self, record: Record, *, cells: bool) -> Record:
        assert self._model
        try:
            return self._model.normalise(record, cells=cells)
        except (RecordError, UnstorableError):
            raise
        except Exception as error:
            raise RecordError(f"its `model` {describe(error)}") from None


def _model_codec(model: object, spec: str | None) -> ModelCodec[Any]:
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise UsageError(f"The hook `{spec}` is not a pydantic model. Name a subclass of BaseModel.")
    return ModelCodec(model)
