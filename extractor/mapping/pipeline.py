"""The steps of a mapping: a file's rows -> its records by id."""

import re
from contextlib import suppress
from copy import deepcopy
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec

from ...shared.errors import UsageError
from ...shared.records.extended import as_plain, converted, id_type_of
from ...shared.records.fields import Record, is_list
from ...shared.records.fit import Fit
from ...shared.records.paths import assigned, paths
from ...shared.records.settings import IdType, Types, check_settings
from ...shared.records.storable import Storable, encode, encode_all, encode_from_code, storable
from ..config.expressions import compile_expression, fields_read
from ..config.schema import Collection
from ..formats.base import Spelled
from .calls import MappingHooks
from .coercion import Coercion
from .extended import Inspection
from .ids import Identifier, duplicates
from .merging import merged, stacked
from .names import Unmatched, doubtful_expressions, ignored_before_rename, named_fields, respelling, unmatched
from .parsed import Parsed
from .reshaping import renamed, with_required, with_set_fields
from .rows import Rows
from .sifting import Sieve

_BUILTIN_IDS = {"tags": ["source", "name"], "repositories": ["name"]}
_BUILTIN_TYPES: Types = {"date": "datetime"}
_COMPUTES = re.compile(r"[(`]")


class Values(NamedTuple):
    """What the steps need to know of a file's values."""

    cells: bool = False
    # The table's, if it was read as text.
    delimiter: str | None = None
    shared: bool = False
    may_be_nan: bool = True
    floats_unspelled: bool = False
    may_be_extended: bool = False


class Pipeline:
    def __init__(self, config: Collection, hooks: MappingHooks) -> None:
        self.config = config
        self._hooks = hooks
        self._types = _BUILTIN_TYPES | config.types if config.builtin else config.types
        types = self._hooks.model.types if self._hooks.model else self._types
        given_type = config.id_type or (hooks.model and hooks.model.id_type_by(config.id))
        self.settings = check_settings(
            msgspec.structs.replace(config.settings, types=types, id_type=given_type or "string")
        )
        # Whether the files tell the type of the ids, as they would tell mongoimport.
        self.learns_id_type = config.id == ["_id"] and config.extended_json and not given_type
        self._fit = Fit(self.settings)
        self._coercion = cache(partial(Coercion, self._types, config.date_order, config.decimal_mark))

        expressions = list(config.expressions.values())
        self._ids = Identifier(
            _BUILTIN_IDS[config.builtin] if config.builtin else config.id, self.settings.id_type
        )
        self._set = {field: compile_expression(text) for field, text in config.set.items()}
        self._sieve = Sieve(config.where, config) if config.where else None
        self._ignored = paths(*config.ignore)
        self._watched = paths(*config.ignore, *ignored_before_rename(config))
        self._kept_required = [field for field in config.required if self._keeps(field)]
        if config.merge and (dropped := min({*config.required} - {*self._kept_required}, default=None)):
            raise UsageError(
                f"With `merge`, `required` is about the merged entity, which `{dropped}` isn't kept in."
            )
        self._untyped_references = [field for field in config.references if field not in types]
        self.read_by_expressions = [name for text in expressions for name in fields_read(text)]
        self.named = named_fields(config) if config.check_names else {}
        self.doubtful = doubtful_expressions(config)
        self.read_by_where = self._sieve.named if self._sieve else {}
        self.checked_names = list(self.named | self.read_by_where | self.doubtful)
        self._from_code = bool(config.parse or config.transform)
        self._computes = bool(config.model) or any(
            map(_COMPUTES.search, [*config.records, *config.set.values()])
        )

    def _keeps(self, field: str) -> bool:
        return bool(paths(field).found(self._trimmed(assigned({}, field.replace("*", "any"), 0))))

    def _trimmed(self, record: Record) -> Record:
        kept = paths(*self.config.fields).only(record) if self.config.fields else record
        return self._ignored.without(kept)

    def from_layers(self, docs: list[bytes]) -> Storable:
        """With `merge`, the checks on a whole record wait for this. Raises RecordError or UnstorableError."""
        record = with_required(self._kept_required, merged(docs))
        doc = encode(self._hooks.validate(record, cells=False) if self._hooks.model else record)
        return storable(self._fit.checked(doc) if self._fit.needed else doc)

    def __call__(self, rows: Rows, values: Values) -> Parsed:
        """In the documented order."""
        rows.mark = self._mark
        had_records = bool(rows.values)
        if self.config.rename:
            rows.change("expression", partial(renamed, self.config.rename))
        lacking = self._no_such_column(rows.values) if self.doubtful else {}
        lacking |= self._shape(rows, values)
        never_seen: Unmatched | None = None
        if had_records and self.checked_names:
            never_seen = unmatched(rows.values, self.named) | lacking
        if had_records and not rows.values and not rows.tally:
            step = "`where`" if self._sieve else "`transform`, which returned None"
            return Parsed(sifted=f"had all its records dropped by {step}", unmatched=never_seen)
        self._ids.assign(rows, floats_unspelled=values.floats_unspelled)
        if rows.doubts:
            rows.raise_doubts()
        self._require(rows)
        id_types = _id_types(rows.values) if self.learns_id_type else []
        lookalikes = self._trim(rows)
        inspection = Inspection()
        if values.may_be_extended:
            rows.change("type", inspection)
        if inspection.found and self._hooks.model:
            rows.change("model", partial(converted, convert=as_plain))
        self._normalise(rows, values)
        records = self._encoded(rows, values)
        return Parsed(
            records,
            rows.tally.problems() if rows.tally else [],
            unmatched=never_seen,
            lookalikes=lookalikes,
            extended=inspection.found,
            id_types=id_types,
        )

    def _no_such_column(self, records: list[Record]) -> Unmatched:
        return {text: "" for text in self.doubtful if not any(text in record for record in records)}

    def _shape(self, rows: Rows, values: Values) -> Unmatched:
        """`where` comes as early as it can, so that `set` needn't work on what it drops."""
        sieve, lacking = self._sieve, Unmatched()
        if sieve and not sieve.reads_set:
            lacking = sieve(rows, values.delimiter, extended=values.may_be_extended)
        if self._set:
            rows.values = rows.evaluate(
                "expression", partial(with_set_fields, self._set, nulls=not self.config.merge)
            )
        if sieve and sieve.reads_set:
            lacking = sieve(rows, values.delimiter, extended=values.may_be_extended)
        if self.config.transform and rows.values:
            self._transform(rows, values)
        return lacking

    def _transform(self, rows: Rows, values: Values) -> None:
        if values.shared:  # The hook may edit them in place.
            rows.change("no-id", deepcopy)
        rows.values = rows.without_dropped(rows.evaluate("no-id", self._hooks.transform))

    def _mark(self, record: Record) -> bytes | str:
        """Less what may be secret, and what `set` makes of the record's position or revision."""
        with suppress(TypeError, ValueError, RecursionError):
            return encode(paths(*self._set).without(self._trimmed(record)))
        return ""

    def _require(self, rows: Rows) -> None:
        if self.config.required and not self.config.merge:
            rows.change("required", partial(with_required, self.config.required))

    def _trim(self, rows: Rows) -> list[str]:
        """Returns the fields that it kept although they stand beside an ignored one that is spelled alike."""
        lookalikes: dict[str, None] = {}
        if self.config.fields:
            rows.change("unstorable", paths(*self.config.fields).only)
        if self.config.ignore:
            rows.change("respelled", partial(self._without_ignored, lookalikes))
        return list(lookalikes)

    def _without_ignored(self, lookalikes: dict[str, None], record: Record) -> Record:
        if self.config.check_names and not self._watched.is_plain(record):
            for field, beside in self._watched.respelled(record):
                if field in self.named or field in self.read_by_expressions:
                    continue
                if not beside:
                    raise respelling(field)
                lookalikes[field] = None
        return self._ignored.without(record)

    def _normalise(self, rows: Rows, values: Values) -> None:
        if self._types:
            rows.change("type", self._coercion(values.delimiter))
            # A marker such as `N/A` has only now become null.
            if not self.config.merge and (
                typed := [name for name in self._kept_required if name in self._types]
            ):
                rows.change("required", partial(with_required, typed))
        if self._hooks.model and self.config.merge:
            rows.change("model", partial(self._hooks.model.prepared, cells=values.cells))
        elif self._hooks.model:
            rows.change("model", partial(self._hooks.validate, cells=values.cells))
        elif self._untyped_references and not values.cells:
            rows.change("type", partial(paths(*self._untyped_references).edited, edit=_as_an_id_would_be))

    def _encoded(self, rows: Rows, values: Values) -> dict[str, bytes]:
        nan_free = not (values.may_be_nan or self._computes or self._from_code)
        docs = encode_all(rows.values, nan_free=nan_free, from_code=self._from_code)
        if docs is None:
            docs = rows.attempt("unstorable", encode_from_code if self._from_code else encode, rows.values)
        if self.config.merge:
            return stacked(rows.ids, docs)
        if self._fit.needed:
            docs = rows.attempt("unstorable", self._fit.checked, docs)
        records = dict(zip(rows.ids, docs, strict=True))
        for found in duplicates(rows, docs) if len(records) < len(docs) else ():
            rows.tally.add(found)
        return records


def _id_types(records: list[Record]) -> list[IdType]:
    return list(dict[IdType, None]((id_type_of(record.get("_id")), None) for record in records))


def _as_an_id_would_be(value: Any) -> Any:
    """A reference such as 1.10 stays text, since as a number it would name another id."""
    if is_list(value):
        return list(map(_as_an_id_would_be, value))
    return value.text if isinstance(value, Spelled) and value.text != str(value) else value
