"""A collection's mapping as a pure function: one file -> Parsed."""

import hashlib
from collections import Counter
from copy import deepcopy
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from pydantic import BaseModel

from ..shared.errors import UnstorableError, UsageError
from ..shared.fields import Record, is_list, is_mapping, only, without
from ..shared.settings import Types, check_settings
from ..shared.text import a_few, did_you_mean, shortened
from ..shared.values import Fit, encode
from . import formats
from .coercion import Coercion
from .config import Collection
from .expressions import File, Parent, compile_expression, fields_read, key_levels, nearest_name
from .formats.base import Content, FormatError, Hints
from .globs import Globs
from .hooks import describe, load_hook
from .ids import all_usable, make_id
from .models import ModelCodec
from .parsed import Flaw, Parsed, RecordError
from .rows import DROPPED, Rows

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_NOT_ABOUT_RECORDS = {"sources", "references", "indexes", "history", "max_removed", "max_entities"}
_BUILTIN_IDS = {"tags": ["source", "name"], "repositories": ["name"]}
_BUILTIN_TYPES: Types = {"date": "datetime"}


class Context(NamedTuple):
    """What a `transform` hook learns about a record's place."""

    path: str
    key: str | None
    parent: Any
    root: Any
    source: str


class _SpellingNeeded(Exception):
    """An id is a JSON number such as 1.10, so the file has to be read again with its spelling."""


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

        self._id_texts = _BUILTIN_IDS[config.builtin] if config.builtin else config.id
        self._id = [compile_expression(text) for text in self._id_texts]
        self._steps = [compile_expression(text) for text in config.records]
        self._set = {field: compile_expression(text) for field, text in config.set.items()}
        self._key_levels = key_levels([*self._id_texts, *config.set.values()])
        self._hints = self._format_hints()
        # With `$tag` in a field, an untouched file gives other records at each revision.
        self.reads_everything = config.per_tag or bool(config.builtin) or "$tag" in config.set.values()

        described = config.model_dump(exclude=_NOT_ABOUT_RECORDS, exclude_defaults=True)
        compound = [fields for fields in config.indexes if len(fields) > 1]
        parts = [described, compound, [hook.fingerprint for hook in hooks.values()]]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]

    def _format_hints(self) -> Hints:
        config = self.config
        ids = [name for text in self._id_texts for name in fields_read(config.set.get(text, text))]
        named = [*ids, *(name for text in config.set.values() for name in fields_read(text))]
        named += [*config.fields, *config.ignore, *self.settings.types, *config.references]
        named += [field for fields in config.indexes for field in fields]
        kinds = {
            kind
            for listed in config.types.values()
            for kind in ([listed] if isinstance(listed, str) else listed)
        }
        return Hints(
            config.delimiter,
            () if config.transform or config.records else tuple(ids),
            tuple(name for name in named if name not in config.set or name in ids),
            keep_spelling=bool(kinds & {"string", "decimal"}),
        )

    def slowness(self, path: str) -> int:
        name = self.config.format or formats.format_of(path)
        return formats.FORMATS[name].slowness if name else 1

    def __call__(self, file: File, data: bytes) -> Parsed:
        if not data:
            return Parsed.unreadable("is empty (zero bytes); delete the file if its records should go")
        if data.startswith(_LFS_POINTER):
            return Parsed.unreadable("is a Git LFS pointer; commit the data itself, or exclude the file")
        try:
            if self._parse:
                return self.from_records(file, self._call_parse(file, data))
            try:
                return self._read(file, data, self._hints)
            except _SpellingNeeded:
                return self._read(file, data, Hints(keep_spelling=True))
        except FormatError as error:
            return Parsed(flaws=[error.flaw])

    def from_records(self, file: File, records: list[Record]) -> Parsed:
        rows = Rows([])
        rows.add(records, Parent(records, None, None, records, file), by_key=False)
        return self._finish(rows, None, None, spelled=True)

    def _call_parse(self, file: File, data: bytes) -> list[Record]:
        assert self._parse
        try:
            records = list(self._parse(file.path, data))
        except (Exception, SystemExit) as error:
            raise FormatError(f"its `parse` hook {describe(error)}") from None
        if not all(map(is_mapping, records)):
            raise FormatError("its `parse` hook gave something other than dicts; yield one dict per record")
        return records

    def _read(self, file: File, data: bytes, hints: Hints) -> Parsed:
        name = self.config.format or formats.format_of(file.path)
        content = formats.read(data, name, self.config.encoding, hints)
        rows = self._find_rows(file, content)
        if rows is None:
            return Parsed(absence=self._absence(content))
        if set(map(type, rows.values)) - {dict}:
            rows.values = [value if is_mapping(value) else {"value": value} for value in rows.values]
        return self._finish(rows, name, content.delimiter, spelled=hints.keep_spelling)

    def _find_rows(self, file: File, content: Content) -> Rows | None:
        """None when `records` finds only null."""
        parents = [Parent(root, None, None, root, file) for root in content.documents if root is not None]
        steps = self._steps or [None]
        rows = Rows(content.flaws)
        for level, step in enumerate(steps, 1):
            rows = Rows(content.flaws)
            found_any = level > 1 and not parents
            for parent in parents:
                try:
                    found = step(parent.value, parent.key, parent.parent or parent) if step else parent.value
                except RecordError as error:
                    raise FormatError(f"`records`: {error}") from None
                if is_mapping(found) or is_list(found):
                    rows.add(found, parent, by_key=len(steps) - level in self._key_levels)
                    found_any = True
                elif found is not None:
                    raise FormatError(
                        f"has `{shortened(str(found))}` where a list or mapping of records belongs"
                    )
            if not found_any:
                return None
            parents = list(rows.as_parents()) if level < len(steps) else []
        if content.lines and not self._steps:
            rows.lines = content.lines
        return rows

    def _absence(self, content: Content) -> str:
        if not self._steps:
            return "holds no data"
        keys = [key for root in content.documents[:1] if is_mapping(root) for key in root]
        hint = did_you_mean(self.config.records[0], set(keys) - {self.config.records[0]})
        hint = hint or f" Its keys: {a_few(keys)}" * bool(keys)
        return f"has nothing at `{' > '.join(self.config.records)}`.{hint}"

    def _finish(self, rows: Rows, name: str | None, delimiter: str | None, *, spelled: bool) -> Parsed:
        config = self.config
        is_json = name in ("json", "jsonl")
        if self._set:
            rows.values = rows.evaluate(self._with_set_fields)
        if self._transform:
            if name in ("yaml", "markdown"):  # Aliases share values, and the hook may edit them in place.
                rows.values = rows.attempt(deepcopy, rows.values)
            rows.values = rows.without_dropped(rows.evaluate(self._call_transform))
        self._identify(rows, unspelled=is_json and not spelled and not self._transform)
        if config.fields:
            rows.values = rows.attempt(partial(only, fields=config.fields), rows.values)
        if config.ignore:
            rows.values = rows.attempt(partial(without, fields=config.ignore), rows.values)
        if self._types:
            rows.values = rows.attempt(self._coercion(delimiter), rows.values)
        if self._model:
            rows.values = rows.attempt(partial(self._call_model, cells=bool(delimiter)), rows.values)
        if self._fit.needed:
            rows.attempt(self._fit.check, rows.values)
        nan_free = (is_json or delimiter) and not (self._set or self._transform or self._model)
        docs = rows.attempt(partial(encode, from_json=bool(nan_free)), rows.values)
        records = dict(zip(rows.ids, docs, strict=True))
        if len(records) < len(docs):
            rows.flaws += self._duplicates(rows, docs)
        return Parsed(records, rows.flaws)

    def _with_set_fields(self, record: Record, key: str | None, parent: Parent) -> Record:
        return record | {field: expression(record, key, parent) for field, expression in self._set.items()}

    def _call_transform(self, record: Record, key: str | None, parent: Parent) -> Any:
        assert self._transform
        try:
            result = self._transform(
                record, Context(parent.file.path, key, parent.value, parent.root, parent.file.source)
            )
        except (Exception, SystemExit) as error:
            raise FormatError(f"its `transform` hook {describe(error)}") from None
        if result is not None and not is_mapping(result):
            raise FormatError(
                f"its `transform` hook returned a {type(result).__name__}; return a dict or None"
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

    def _identify(self, rows: Rows, *, unspelled: bool) -> None:
        if len(self._id) == 1:
            values: list[Any] = list(rows.keys) if self._id_texts == ["$key"] else rows.evaluate(self._id[0])
            if all_usable(values):
                rows.ids = values
                return

        def entity_id(record: Record, key: str | None, parent: Parent) -> str:
            parts = [expression(record, key, parent) for expression in self._id]
            if unspelled and float in map(type, parts):
                raise _SpellingNeeded
            if (made := make_id(parts)) is None:
                text, part = next(
                    pair for pair in zip(self._id_texts, parts, strict=True) if not make_id(pair[1:])
                )
                raise RecordError(f"has no usable id: {_why_unusable(text, part, record)}")
            return made

        rows.ids = rows.evaluate(entity_id)

    def _duplicates(self, rows: Rows, docs: list[bytes]) -> list[Flaw]:
        repeated: dict[str, list[int]] = {name: [] for name, count in Counter(rows.ids).items() if count > 1}
        for index, entity_id in enumerate(rows.ids):
            if entity_id in repeated:
                repeated[entity_id].append(index)
        advice = "set `id` to a field that tells them apart" if self._id_texts == ["$path"] else "keep one"
        return [
            Flaw(
                "different records share this id "
                f"({a_few([rows.position(index) for index in indexes], 20)}); the last wins, so {advice}",
                rows.lines[indexes[-1]] if rows.lines else None,
                entity_id,
            )
            for entity_id, indexes in repeated.items()
            if len({docs[index] for index in indexes}) > 1
        ]


def _model_codec(model: object, spec: str | None) -> ModelCodec[Any]:
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise UsageError(f"The hook `{spec}` is not a pydantic model. Name a subclass of BaseModel.")
    return ModelCodec(model)


def _why_unusable(text: str, part: object, record: Record) -> str:
    if text == "$key" and part is None:
        return "`$key` needs a mapping of records, and this is a list"
    if part is None:
        return f"`{text}` is {'null.' if text in record else 'missing.' + nearest_name(text, record)}"
    return f"`{text}` is {'blank' if isinstance(part, str) else 'a list or mapping'}"
