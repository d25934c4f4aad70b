"""The `where` step of a mapping, which drops the rows that don't meet a condition."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ...shared.records.extended_json import convert_wrappers, parse_wrapper, to_plain_json
from ...shared.records.fields import Record
from ...shared.records.paths import compile_paths
from ...shared.records.settings import FieldTypes
from ...shared.text import shorten
from ..config.expressions import Parent, compile_expression, top_level_fields
from ..config.schema import Collection
from ..problems import RecordError
from .coercion import TypeCoercer
from .name_checks import UnmatchedFields, find_unmatched_fields
from .rows import DROPPED, Rows


def _unwrap_extended_json(record: Record) -> Record:
    """Return a copy of the record with plain numbers and text for its Extended JSON values.

    A decimal becomes a float so that it can be compared, as a field typed `decimal` does.
    """
    return convert_wrappers(
        record,
        lambda value: float(str(parse_wrapper(value))) if "$numberDecimal" in value else to_plain_json(value),
    )


class WhereFilter:
    """A mapping's `where` expression, compiled. It sees fields with their `types`, but changes no record."""

    def __init__(self, text: str, config: Collection) -> None:
        self._expression = compile_expression(text)
        read_fields = top_level_fields(text)
        # Whether the expression reads a field that `set` makes, and so must run after `set`.
        self.reads_set_fields = any(field.partition(".")[0] in read_fields for field in config.set)
        # The fields that the expression reads, or none if `check_names` is off.
        self.named_fields = {field: ["where"] for field in read_fields if config.check_names}
        self._read_paths = compile_paths(*self.named_fields)
        # The expression sees typed values, since in a table even `false` is text.
        compared_types: FieldTypes = {
            field: "float" if field_type == "decimal" else field_type
            for field, field_type in config.types.items()
            if field in read_fields or field.partition(".")[0] in read_fields
        }
        self._coercer_for = cache(partial(TypeCoercer, compared_types, config))

    def __call__(self, rows: Rows, delimiter: str | None, *, extended: bool = False) -> UnmatchedFields:
        """Remove the rows that fail the condition, and return the fields that it reads and no row had.

        A row whose fields are mistyped or respelled can't be tested. It stays, with a deferred error, until
        it has an id, so that the problem holds only that entity. `delimiter` is the table's, if the rows come
        from one, and `extended` says that they may hold Extended JSON.
        """
        unmatched = find_unmatched_fields(rows.values, self.named_fields) if rows.values else {}
        coercer = self._coercer_for(delimiter)
        coerce: Callable[[Record], Record] = (
            (lambda record: coercer(_unwrap_extended_json(record))) if extended else coercer
        )
        outcomes = rows.evaluate("expression", partial(self._test_row, coerce))
        rows.deferred_errors = rows.remove_dropped(outcomes)
        return unmatched

    def _test_row(
        self,
        coerce: Callable[[Record], Record],
        record: Record,
        key: str | None,
        position: int,
        parent: Parent,
    ) -> Any:
        """Return None to keep the row, DROPPED to drop it, or else the RecordError that is to be deferred."""
        try:
            self._refuse_respelling(record)
            typed_record = coerce(record)
        except RecordError as error:
            return error
        try:
            result = self._expression(typed_record, key, position, parent)
        except RecordError as error:
            # Python raises a plain TypeError for `"5" > 3`, as it does for other misuses of a value. Only
            # the message tells a failed comparison from those.
            if "not supported between" not in error.detail:
                raise
            raise RecordError(
                f"{error}; text is compared as a number once it is in `types`", detail=error.detail
            ) from None
        # In JMESPath, the number 0 counts as true.
        return None if result or (not isinstance(result, bool) and result == 0) else DROPPED

    def _refuse_respelling(self, record: Record) -> None:
        """Raise RecordError if the record has one of the expression's fields only in another spelling."""
        if self._read_paths.rules_out_respellings(record):
            return
        for field, is_beside_original in self._read_paths.find_respellings(record):
            if not is_beside_original:
                raise RecordError(
                    f"has a field `{shorten(field)}` that looks like a respelling of one that "
                    "`where` reads; `rename` it",
                    code="respelled",
                )
