"""A file's records as columns, so that each step of a mapping is one loop at C speed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress, repeat
from typing import Any

from ...shared.errors import UnstorableError
from ...shared.format.model import Problem
from ...shared.records.fields import is_list, is_mapping
from ...shared.records.fit import UnindexableError
from ...shared.text import shortened
from ..config.expressions import Expression, Parent
from ..problems import RECORD_CODES, Code, RecordError, Tally, problem

DROPPED: Any = object()


class Rows:
    def __init__(self, problems: Iterable[Problem] = ()) -> None:
        self.tally = Tally(problems)
        self.values: list[Any] = []
        self.keys: list[str | None] = []
        # Each row's place in its list or mapping, from 0.
        self.positions: list[int] = []
        self.parents: list[Parent] = []
        self.ids: list[str] = []
        self.lines: list[int] = []
        # Errors that wait for the ids.
        self.doubts: list[RecordError | None] = []
        # Gives what tells a row without an id from others.
        self.mark: Callable[[Any], bytes | str] = repr
        self._numbers: list[int] = []

    def add(self, found: Any, parent: Parent, *, by_key: bool, first_position: int = 0) -> None:
        """A list gives a row per item. A mapping is one row, or one per entry."""
        if by_key and is_mapping(found):
            self.keys += found
            self.values += found.values()
        else:
            items = found if is_list(found) else [found]
            self.keys += repeat(None, len(items))
            self.values += items
        added = len(self.values) - len(self.parents)
        self.positions += range(first_position, first_position + added)
        self.parents += repeat(parent, added)

    def as_parents(self) -> Iterator[Parent]:
        for value, key, position, parent in zip(
            self.values, self.keys, self.positions, self.parents, strict=True
        ):
            yield Parent(value, key, position, parent, parent.root, parent.file)

    def evaluate(self, code: Code, step: Expression) -> list[Any]:
        return self.attempt(code, step, self.values, self.keys, self.positions, self.parents)

    def change(self, code: Code, step: Callable[[Any], Any]) -> None:
        self.values = self.attempt(code, step, self.values)

    def attempt(self, code: Code, step: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        """The step's result for each row. A row that fails becomes a problem, and leaves every column."""
        results: list[Any] = []
        pending = map(step, *columns)
        failed = False
        while True:
            try:
                results.extend(pending)
                return self.without_dropped(results) if failed else results
            except RecordError as error:
                self._fail(error.code or code, len(results), str(error), error.field, error.detail)
            except UnstorableError as error:
                self._fail(
                    "unindexable" if isinstance(error, UnindexableError) else code, len(results), str(error)
                )
            except RecursionError:
                self._fail(code, len(results), "the record is nested too deeply")
            results.append(DROPPED)
            failed = True

    def without_dropped(self, results: list[Any]) -> list[Any]:
        kept = [result is not DROPPED for result in results]
        self._numbers = self._numbers or list(range(1, len(kept) + 1))
        for column in (
            self.values,
            self.keys,
            self.positions,
            self.parents,
            self.ids,
            self.lines,
            self.doubts,
            self._numbers,
        ):
            column[:] = list[Any](compress(column, kept))
        return list(compress(results, kept))

    def raise_doubts(self) -> None:
        def settle(doubt: RecordError | None, value: Any) -> Any:
            if doubt:
                raise doubt
            return value

        if any(self.doubts):
            self.values = self.attempt("type", settle, self.doubts, self.values)

    def spot(self, index: int) -> str:
        if self.lines:
            return f"line {self.lines[index]}"
        key = self.keys[index]
        return f"`{shortened(key)}`" if key else f"#{self._numbers[index] if self._numbers else index + 1}"

    def _fail(self, code: Code, index: int, cause: str, field: str = "", detail: str = "") -> None:
        line = self.lines[index] if self.lines else None
        if code in RECORD_CODES:
            ids = [record := self.ids[index]]
            marks = ids
        else:
            record, ids = None if line else self.spot(index), []
            marks = [f"{self.keys[index]} {self.mark(self.values[index])!r}"]
        self.tally.add(problem(code, cause, line, record, field=field, marks=marks, ids=ids, detail=detail))
