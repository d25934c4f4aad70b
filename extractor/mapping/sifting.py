"""`where`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ...shared.records.extended import as_plain, converted, parsed
from ...shared.records.fields import Record
from ...shared.records.paths import paths
from ...shared.records.settings import Types
from ...shared.text import shortened
from ..config.expressions import Parent, compile_expression, own_fields
from ..config.schema import Collection
from ..problems import RecordError
from .coercion import Coercion
from .names import Unmatched, unmatched
from .rows import DROPPED, Rows


def _unwrapped(record: Record) -> Record:
    """A decimal is compared as a float, as one in `types` is."""
    return converted(
        record, lambda value: float(str(parsed(value))) if "$numberDecimal" in value else as_plain(value)
    )


class Sieve:
    def __init__(self, text: str, config: Collection) -> None:
        self._expression = compile_expression(text)
        read = own_fields(text)
        self.reads_set = any(field.partition(".")[0] in read for field in config.set)
        self.named = {field: ["where"] for field in read if config.check_names}
        self._read = paths(*self.named)
        # It sees typed values, since in a table even `false` is text.
        compared: Types = {
            field: "float" if kind == "decimal" else kind
            for field, kind in config.types.items()
            if field in read or field.partition(".")[0] in read
        }
        self._coercion = cache(partial(Coercion, compared, config.date_order, config.decimal_mark))

    def __call__(self, rows: Rows, delimiter: str | None, *, extended: bool = False) -> Unmatched:
        """Drops rows, and returns the fields that it reads and no row had.

        A row that it can't judge goes on to get its id, so that the problem holds that entity alone.
        """
        lacking = unmatched(rows.values, self.named) if rows.values else {}
        coercion = self._coercion(delimiter)
        typed: Callable[[Record], Record] = (
            (lambda record: coercion(_unwrapped(record))) if extended else coercion
        )
        verdicts = rows.evaluate("expression", partial(self._judge, typed))
        rows.doubts = rows.without_dropped(verdicts)
        return lacking

    def _judge(
        self,
        typed: Callable[[Record], Record],
        record: Record,
        key: str | None,
        position: int,
        parent: Parent,
    ) -> Any:
        try:
            self._refuse_respelling(record)
            seen = typed(record)
        except RecordError as error:
            return error
        try:
            verdict = self._expression(seen, key, position, parent)
        except RecordError as error:
            if "not supported between" not in error.detail:
                raise
            raise RecordError(
                f"{error}; text is compared as a number once it is in `types`", detail=error.detail
            ) from None
        return None if verdict or (not isinstance(verdict, bool) and verdict == 0) else DROPPED

    def _refuse_respelling(self, record: Record) -> None:
        for field, beside in () if self._read.is_plain(record) else self._read.respelled(record):
            if not beside:
                raise RecordError(
                    f"has a field `{shortened(field)}` that looks like a respelling of one that "
                    "`where` reads; `rename` it",
                    code="respelled",
                )
