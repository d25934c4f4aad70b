"""A collection's mapping as a pure function: one file -> Parsed."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from ...shared.records.extended import may_be_extended
from ...shared.records.fields import Record
from ...shared.records.settings import Settings, alternatives
from ...shared.text import shortened
from .. import formats
from ..config.expressions import File, Parent, fields_read, own_fields, uses
from ..config.schema import Collection, Config
from ..digest import READING_RULES
from ..formats.base import OUT_OF_MEMORY, Content, Hints
from ..globs import Globs
from ..problems import FileError
from .calls import MappingHooks
from .ids import SpellingNeeded
from .locate import Locator
from .names import named_fields
from .parsed import Parsed
from .pipeline import Pipeline, Values
from .rows import Rows

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# Every other key is part of the fingerprint, since even an index can decide how a column is spelled.
_NOT_ABOUT_RECORDS = {"sources", "history", "max_removed", "max_entities"}


class Trace:
    """Which of a file's rows became which record."""

    rows: Rows | None = None
    delimiter: str | None = None
    numbers: Sequence[int] = ()

    def begin(self, rows: Rows, delimiter: str | None) -> None:
        self.rows, self.delimiter = rows, delimiter
        self.numbers = self.numbers_now()

    def numbers_now(self) -> list[int]:
        """Each row's line or position, from 0."""
        assert self.rows
        return [line - 1 for line in self.rows.lines] or [*self.rows.positions]


class Mapper:
    def __init__(self, name: str, config: Collection, folder: Path, sources: Sequence[str] = ()) -> None:
        """`sources` are the collection's, in the order of its `from`."""
        self.sources = sources
        self.name = name
        self.config = config
        self.files = Globs(config.files, paths=True)
        self.max_bytes = int(config.max_file_mb * 1_000_000)
        self._hooks = MappingHooks(config, folder)
        self.pipeline = Pipeline(config, self._hooks)
        self.settings = self.pipeline.settings
        expressions = list(config.expressions.values())
        self._locator = Locator(config.records, expressions)
        # Whether a record depends on nothing but its own text and key, and the file's path.
        self.is_local = not (config.parse or config.transform) and not any(
            uses(text, variable)
            for text in expressions
            for variable in ("$index", "$root", "$parent", "$tag")
        )
        is_plain = (
            len(config.records) == 1 and config.records[0].isascii() and config.records[0].isidentifier()
        )
        self._hints = msgspec.structs.replace(
            self._format_hints(), only=config.records[0] if is_plain and self.is_local else None
        )
        self.records_key = self._hints.only
        # With `$tag` in a field, an untouched file gives other records at each revision.
        self.reads_everything = bool(config.builtin) or any(
            uses(text, "$tag") for text in (*expressions, *config.records)
        )

        described = config.model_dump(exclude=_NOT_ABOUT_RECORDS, exclude_defaults=True)
        layer_order = sources if config.merge else ()
        parts = [
            READING_RULES,
            described,
            [*config.set, *config.rename, *layer_order],
            self._hooks.fingerprints,
        ]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:16]

    def settings_after(self, recorded: Settings | None) -> Settings:
        """The config's, with what the files have told so far."""
        if recorded is None:
            return self.settings
        return msgspec.structs.replace(
            self.settings,
            id_type=(recorded if self.pipeline.learns_id_type else self.settings).id_type,
            extended_json=recorded.extended_json and self.config.extended_json,
        )

    def _format_hints(self) -> Hints:
        config = self.config
        ids = [name for text in config.behind(config.id) if own_fields(text) for name in fields_read(text)]
        ids = [name for name in ids if name not in config.set or name in fields_read(config.set[name])]
        ids += [old for old, new in config.rename.items() if new in ids]
        named = [*named_fields(config), *self.settings.types, *config.required]
        named = [name for name in named if name not in config.set]
        read = [name for name in self.pipeline.read_by_expressions if name in ids or name not in config.id]
        kinds = {kind for listed in self.settings.types.values() for kind in alternatives(listed)}
        # These can't be run a second time, as the step that finds an id such as 1.10 can.
        needs_text = (
            config.transform or config.references or any("(" in text for text in config.expressions.values())
        )
        return config.hints(
            () if config.transform or config.records else ids,
            (*read, *named, *config.rename),
            keep_spelling=bool(kinds & {"string", "decimal"} or needs_text),
        )

    @property
    def required(self) -> list[str]:
        """The fields without which a record is rejected."""
        fields: dict[str, Any] = self._hooks.model.own_fields if self._hooks.model else {}
        return [
            *self.config.required,
            *(info.alias or name for name, info in fields.items() if info.is_required()),
        ]

    def slowness(self, path: str) -> int:
        name = self.config.format or formats.format_of(path)
        return formats.FORMATS[name].slowness if name else 1

    def __call__(self, file: File, data: bytes, trace: Trace | None = None) -> Parsed:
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
                return self._read(file, data, self._hints, trace)
            except SpellingNeeded:
                return self._read(file, data, msgspec.structs.replace(self._hints, keep_spelling=True), trace)
        except FileError as error:
            return Parsed(problems=[error.problem])
        except ValueError as error:  # Such as an integer with more digits than Python converts.
            return Parsed.unreadable(
                "syntax", "has a value that can't be read", shortened(ascii(str(error)), 200)
            )
        except MemoryError:
            pass  # Until this block ends, the traceback keeps the half-built values alive.
        return Parsed.unreadable("too-large", OUT_OF_MEMORY)

    def from_records(self, file: File, records: list[Record]) -> Parsed:
        rows = Rows()
        rows.add(records, Parent(records, None, 0, None, records, file), by_key=False)
        return self.pipeline(rows, Values())

    def from_content(self, file: File, content: Content) -> Parsed:
        """For a file that was read already, with its spellings kept. It can be mapped many times."""
        try:
            return self._locate(
                file, formats.format_for(file.path, self.config.format), content, spelled=True
            )
        except FileError as error:
            return Parsed(problems=[error.problem])

    def _read(self, file: File, data: bytes, hints: Hints, trace: Trace | None) -> Parsed:
        kind = formats.format_for(file.path, self.config.format)
        extended = kind.is_json and self.config.extended_json and may_be_extended(data)
        return self._locate(
            file, kind, kind.read(data, hints), spelled=hints.keep_spelling, extended=extended, trace=trace
        )

    def _locate(
        self,
        file: File,
        kind: formats.Format,
        content: Content,
        *,
        spelled: bool,
        extended: bool = False,
        trace: Trace | None = None,
    ) -> Parsed:
        rows = self._locator.rows(file, content)
        if rows is None:
            return self._locator.absence(content)
        if trace:
            trace.begin(rows, content.delimiter)
        unspelled = kind.drops_spelling and not spelled
        # A reader that keeps spellings makes floats itself, and 1e999 is then infinity.
        may_be_nan = kind.has_nan or (kind.drops_spelling and spelled)
        return self.pipeline(
            rows, Values(kind.cells, content.delimiter, kind.shares_values, may_be_nan, unspelled, extended)
        )


def mappers_of(config: Config) -> list[Mapper]:
    return [
        Mapper(name, keys, config.folder, config.sources_of(keys))
        for name, keys in config.collections.items()
    ]
