"""A file's records as columns, so that each step of a mapping is one loop at C speed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress, repeat
from typing import Any

from ...shared.errors import UnstorableError
from ...shared.format.model import Problem
from ...shared.records.fields import is_list, is_mapping
from ..config.expressions import Expression, Parent
from ..problems import RECORD_CODES, Code, RecordError, problem

DROPPED: Any = object()


class Rows:
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems
        self.values: list[Any] = []
        self.keys: list[str | None] = []
        self.parents: list[Parent] = []
        self.ids: list[str] = []
        self.lines: list[int] = []
        self._numbers: list[int] = []

    def add(self, found: Any, parent: Parent, *, by_key: bool) -> None:
        """A list gives a row per item. A mapping is one row, or one per entry."""
        if by_key and is_mapping(found):
            self.keys += found
            self.values += found.values()
        else:
            items = found if is_list(found) else [found]
            self.keys += repeat(None, len(items))
            self.values += items
        self.parents += repeat(parent, len(self.values) - len(self.parents))

    def as_parents(self) -> Iterator[Parent]:
        for value, key, parent in zip(self.values, self.keys, self.parents, strict=True):
            yield Parent(value, key, parent, parent.root, parent.file)

    def evaluate(self, code: Code, step: Expression) -> list[Any]:
        return self.attempt(code, step, self.values, self.keys, self.parents)

    def attempt(self, code: Code, step: Callable[..., Any], *columns: Iterable[Any]) -> list[Any]:
        """The step's result for each row. A row that fails becomes a problem, and leaves every column."""
        results: list[Any] = []
        pending = map(step, *columns)
        failed = False
        while True:
            try:
                results.extend(pending)
                return self.without_dropped(results) if failed else results
            except (RecordError, UnstorableError, RecursionError) as error:
                cause = "the record is nested too deeply" if isinstance(error, RecursionError) else str(error)
                self._fail(code, len(results), cause)
                results.append(DROPPED)
                failed = True

    def without_dropped(self, results: list[Any]) -> list[Any]:
        kept = [result is not DROPPED for result in results]
        self._numbers = self._numbers or list(range(1, len(kept) + 1))
        for column in (self.values, self.keys, self.parents, self.ids, self.lines, self._numbers):
            column[:] = list[Any](compress(column, kept))
        return list(compress(results, kept))

    def position(self, index: int) -> str:
        if self.lines:
            return f"line {self.lines[index]}"
        return (
            f"`{self.keys[index]}`"
            if self.keys[index]
            else f"#{self._numbers[index] if self._numbers else index + 1}"
        )

    def _fail(self, code: Code, index: int, cause: str) -> None:
        line = self.lines[index] if self.lines else None
        record = self.ids[index] if code in RECORD_CODES else None if line else self.position(index)
        self.problems.append(problem(code, cause, line, record))
