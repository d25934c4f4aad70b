"""`records`: from a file's documents to its rows."""

from ...shared.records.fields import is_list, is_mapping
from ...shared.text import a_few, did_you_mean, shortened
from ..config.expressions import File, Parent, compile_expression, key_levels
from ..formats.base import Content
from ..problems import FileError, RecordError
from .parsed import Parsed
from .rows import Rows

# More than these are data, and comparing them costs more than reading the file.
_KEYS_SEARCHED = 50


class Locator:
    def __init__(self, steps: list[str], other_expressions: list[str]) -> None:
        """Whether a mapping is one record or many depends on the other expressions' use of `$key`."""
        self._texts = steps
        self._steps = [compile_expression(text) for text in steps or ["$root"]]
        self._key_levels = key_levels(other_expressions)

    def rows(self, file: File, content: Content) -> Rows | None:
        """None when `records` finds only null."""
        parents = [Parent(root, None, 0, None, root, file) for root in content.documents if root is not None]
        rows = self._descend(parents, 0, content) if parents else None
        if rows is not None:
            if set(map(type, rows.values)) - {dict}:
                rows.values = [value if is_mapping(value) else {"value": value} for value in rows.values]
            if content.lines and not self._texts:
                rows.lines = [*content.lines]
        return rows

    def _descend(self, parents: list[Parent], level: int, content: Content) -> Rows | None:
        rows, step, levels_below = Rows(content.problems), self._steps[level], len(self._steps) - level - 1
        found_any = not parents
        for parent in parents:
            try:
                found = step(parent.value, parent.key, parent.position, parent.parent or parent)
            except RecordError as error:
                raise FileError("no-records", f"`records`: {error}", detail=error.detail) from None
            if is_mapping(found) or is_list(found):
                # The documents of a stream count as one list.
                first = 0 if level else len(rows.values)
                rows.add(found, parent, by_key=levels_below in self._key_levels, first_position=first)
                found_any = True
            elif found is not None:
                cause = "has a single value where a list or mapping of records belongs"
                raise FileError("no-records", cause, detail=shortened(str(found)))
        if not found_any:
            return None
        return self._descend(list(rows.as_parents()), level + 1, content) if levels_below else rows

    def absence(self, content: Content) -> Parsed:
        if not self._texts:
            return Parsed(absence="holds no data")
        keys = [key for root in content.documents[:1] if is_mapping(root) for key in root]
        hint = did_you_mean(self._texts[0], set(keys[:_KEYS_SEARCHED]) - {self._texts[0]})
        detail = f"Its keys: {a_few(keys)}" if keys and not hint else ""
        return Parsed(absence=f"has nothing at `{' > '.join(self._texts)}`.{hint}", absence_detail=detail)
