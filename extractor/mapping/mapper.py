"""A collection's mapping as a pure function: one file -> Parsed."""

import hashlib
import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...shared.records.fields import Record, is_list
from ...shared.records.fit import Fit
from ...shared.records.paths import assigned, paths
from ...shared.records.settings import Types, alternatives, check_settings
from ...shared.records.storable import encode, encode_all, encode_from_code
from ...shared.text import shortened
from .. import formats
from ..config.expressions import File, Parent, compile_expression, fields_read, uses
from ..config.schema import Collection
from ..digest import READING_RULES
from ..formats.base import Content, Hints, Spelled
from ..globs import Globs
from ..problems import FileError, RecordError
from .calls import MappingHooks
from .coercion import Coercion
from .ids import Identifier, SpellingNeeded, duplicates
from .locate import Locator
from .names import Unmatched, doubtful_expressions, named_fields, unmatched
from .parsed import Parsed
from .rows import Rows

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# Every other key is part of the fingerprint, since even an index can decide how a column is spelled.
_NOT_ABOUT_RECORDS = {"sources", "history", "max_removed", "max_entities"}
_BUILTIN_IDS = {"tags": ["source", "name"], "repositories": ["name"]}
_BUILTIN_TYPES: Types = {"date": "datetime"}
_COMPUTES = re.compile(r"[(`]")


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
        self._hooks = MappingHooks(config, folder)
        self._types = _BUILTIN_TYPES | config.types if config.builtin else config.types
        types = self._hooks.model.types if self._hooks.model else self._types
        self.settings = check_settings(msgspec.structs.replace(config.settings, types=types))
        self._fit = Fit(self.settings)
        self._coercion = cache(partial(Coercion, self._types, config.date_order, config.decimal_mark))

        expressions = list(config.expressions.values())
        self._ids = Identifier(_BUILTIN_IDS[config.builtin] if config.builtin else config.id)
        self._locator = Locator(config.records, expressions)
        self._set = {field: compile_expression(text) for field, text in config.set.items()}
        self._untyped_references = [field for field in config.references if field not in types]
        self._read_by_expressions = [name for text in expressions for name in fields_read(text)]
        self.named = named_fields(config) if config.check_names else {}
        self.doubtful = doubtful_expressions(config)
        self._hints = self._format_hints()
        self._from_code = bool(config.parse or config.transform)
        self._computes = bool(config.model) or any(
            map(_COMPUTES.search, [*config.records, *config.set.values()])
        )
        # With `$tag` in a field, an untouched file gives other records at each revision.
        self.reads_everything = bool(config.builtin) or any(uses(text, "$tag") for text in expressions)

        described = config.model_dump(exclude=_NOT_ABOUT_RECORDS, exclude_defaults=True)
        parts = [READING_RULES, described, list(config.set), self._hooks.fingerprints]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]

    def _format_hints(self) -> Hints:
        config = self.config
        ids = [name for text in config.behind(config.id) for name in fields_read(text)]
        ids = [name for name in ids if name not in config.set or name in fields_read(config.set[name])]
        named = [name for name in (*named_fields(config), *self.settings.types) if name not in config.set]
        read = [name for name in self._read_by_expressions if name in ids or name not in config.id]
        kinds = {kind for listed in self.settings.types.values() for kind in alternatives(listed)}
        # These can't be run a second time, as the step that finds an id such as 1.10 can.
        needs_text = (
            config.transform or config.references or any("(" in text for text in config.expressions.values())
        )
        return config.hints(
            () if config.transform or config.records else ids,
            (*read, *named),
            keep_spelling=bool(kinds & {"string", "decimal"} or needs_text),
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
            if self.config.parse:
                return self.from_records(file, self._hooks.parse(file, data))
            try:
                return self._read(file, data, self._hints)
            except SpellingNeeded:
                return self._read(file, data, replace(self._hints, keep_spelling=True))
        except FileError as error:
            return Parsed(problems=[error.problem])
        except ValueError as error:  # Such as an integer with more digits than Python converts.
            return Parsed.unreadable(
                "syntax", "has a value that can't be read", shortened(ascii(str(error)), 200)
            )

    def from_records(self, file: File, records: list[Record]) -> Parsed:
        rows = Rows()
        rows.add(records, Parent(records, None, 0, None, records, file), by_key=False)
        return self._map(rows, _HOOK_VALUES)

    def from_content(self, file: File, content: Content) -> Parsed:
        """For a file that was read already, with its spellings kept. It can be mapped many times."""
        try:
            return self._locate(
                file, formats.format_for(file.path, self.config.format), content, spelled=True
            )
        except FileError as error:
            return Parsed(problems=[error.problem])

    def _read(self, file: File, data: bytes, hints: Hints) -> Parsed:
        kind = formats.format_for(file.path, self.config.format)
        return self._locate(file, kind, kind.read(data, hints), spelled=hints.keep_spelling)

    def _locate(self, file: File, kind: formats.Format, content: Content, *, spelled: bool) -> Parsed:
        rows = self._locator.rows(file, content)
        if rows is None:
            return self._locator.absence(content)
        unspelled = kind.drops_spelling and not spelled
        # A reader that keeps spellings makes floats itself, and 1e999 is then infinity.
        may_be_nan = kind.has_nan or (kind.drops_spelling and spelled)
        return self._map(
            rows, _Values(kind.cells, content.delimiter, kind.shares_values, may_be_nan, unspelled)
        )

    def _map(self, rows: Rows, values: _Values) -> Parsed:
        """The steps of a mapping, in their documented order."""
        rows.mark = self._mark
        had_records = bool(rows.values)
        no_such_column = {
            text: "" for text in self.doubtful if not any(text in record for record in rows.values)
        }
        if self._set:
            rows.values = rows.evaluate("expression", self._with_set_fields)
        if self.config.transform and rows.values:
            self._transform(rows, values)
            if not rows.values and not rows.tally:
                return Parsed(sifted="had all its records dropped by `transform`, which returned None")
        never_seen: Unmatched | None = None
        if rows.values or (had_records and no_such_column):
            never_seen = unmatched(rows.values, self.named) | no_such_column
        self._ids.assign(rows, floats_unspelled=values.floats_unspelled)
        self._trim(rows)
        self._normalise(rows, values)
        return Parsed(self._encoded(rows, values), rows.tally.problems(), unmatched=never_seen)

    def _with_set_fields(self, record: Record, key: str | None, position: int, parent: Parent) -> Record:
        record = dict(record)
        for field, expression in self._set.items():
            value = expression(record, key, position, parent)
            if "." not in field:
                record[field] = value
                continue
            try:
                record = assigned(record, field, value)
            except TypeError:
                raise RecordError(
                    f"`set` can't make `{field}`, since a single value stands in its way"
                ) from None
        return record

    def _transform(self, rows: Rows, values: _Values) -> None:
        if values.shared:  # The hook may edit them in place.
            rows.change("no-id", deepcopy)
        rows.values = rows.without_dropped(rows.evaluate("no-id", self._hooks.transform))

    def _mark(self, record: Record) -> bytes | str:
        """Less what may be secret, and what `set` makes of the record's position or revision."""
        with suppress(TypeError, ValueError, RecursionError):
            kept = paths(*self.config.fields).only(record) if self.config.fields else record
            return encode(paths(*self.config.ignore, *self._set).without(kept))
        return ""

    def _trim(self, rows: Rows) -> None:
        if self.config.fields:
            rows.change("unstorable", paths(*self.config.fields).only)
        if self.config.ignore:
            rows.change("respelled", self._without_ignored)

    def _without_ignored(self, record: Record) -> Record:
        ignored = paths(*self.config.ignore)
        for field in ignored.respelled(record) if self.config.check_names else ():
            if field not in self.named and field not in self._read_by_expressions:
                # The keys above it may be data.
                name = shortened(field.rpartition(".")[2])
                raise RecordError(
                    f"has a field `{name}` that looks like a respelling of one in `ignore`; add it there or, "
                    "if it is no secret, set `check_names: false`",
                    detail=shortened(field, 200),
                )
        return ignored.without(record)

    def _normalise(self, rows: Rows, values: _Values) -> None:
        if self._types:
            rows.change("type", self._coercion(values.delimiter))
        if self._hooks.model:
            rows.change("model", partial(self._hooks.validate, cells=values.cells))
        elif self._untyped_references and not values.cells:
            rows.change("type", partial(paths(*self._untyped_references).edited, edit=_as_an_id_would_be))

    def _encoded(self, rows: Rows, values: _Values) -> dict[str, bytes]:
        nan_free = not (values.may_be_nan or self._computes or self._from_code)
        docs = encode_all(rows.values, nan_free=nan_free, from_code=self._from_code)
        if docs is None:
            docs = rows.attempt("unstorable", encode_from_code if self._from_code else encode, rows.values)
        if self._fit.needed:
            docs = rows.attempt("unstorable", self._fit.checked, docs)
        records = dict(zip(rows.ids, docs, strict=True))
        for found in duplicates(rows, docs) if len(records) < len(docs) else ():
            rows.tally.add(found)
        return records


def _as_an_id_would_be(value: Any) -> Any:
    """A reference such as 1.10 stays text, since as a number it would name another id."""
    if is_list(value):
        return list(map(_as_an_id_would_be, value))
    return value.text if isinstance(value, Spelled) and value.text != str(value) else value
