"""An entity's id: always text, and unambiguous when joined from parts."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from functools import partial
from itertools import islice
from typing import Any

from ...shared.format.model import Problem
from ...shared.records.extended import as_plain
from ...shared.records.fields import Record
from ...shared.records.ids import DESCRIPTIONS, spelled_as
from ...shared.records.settings import IdType
from ...shared.records.storable import MAX_ID_BYTES, check_id
from ..config.expressions import Parent, compile_expression, nearest_name
from ..formats.base import as_written, quoted
from ..problems import RecordError, shared_id
from .rows import Rows


def make_id(parts: Sequence[Any]) -> str | None:
    """None if a part is missing, blank, a list or a mapping."""
    if len(parts) == 1 and type(text := parts[0]) is str and text.isascii() and 0 < len(text) <= MAX_ID_BYTES:
        return None if text.isspace() else text
    texts: list[str] = []
    for part in parts:
        text = as_written(part.value if isinstance(part, Enum) else as_plain(part))
        if not text or text.isspace():
            return None
        texts.append(text if len(parts) == 1 else text.replace("\\", "\\\\").replace("|", "\\|"))
    entity_id = "|".join(texts)
    check_id(entity_id)
    return entity_id


def _all_usable(values: list[Any]) -> bool:
    """Whether `make_id` would return every one of these single parts as it is. Decided at C speed."""
    return (
        set(map(type, values)) == {str}
        and all(map(str.strip, values))
        and max(map(len, values)) <= MAX_ID_BYTES // 4
        and "".join(values).isprintable()
    )


class SpellingNeeded(Exception):
    """An id is a JSON number such as 1.10, so the file has to be read again with its spelling."""


class Identifier:
    """A mapping's `id`."""

    def __init__(self, texts: list[str], id_type: IdType) -> None:
        self._type: IdType = id_type
        self._texts = texts
        self._parts = [compile_expression(text) for text in texts]

    def assign(self, rows: Rows, *, floats_unspelled: bool) -> None:
        self._assign_texts(rows, floats_unspelled)
        if self._type != "string":
            rows.ids = rows.attempt("no-id", self._typed, [*rows.ids])

    def _typed(self, text: str) -> str:
        if (spelled := spelled_as(text, self._type)) is None:
            cause = f"has no usable id: it is not {DESCRIPTIONS[self._type]}; mend it, or change `id_type`"
            raise RecordError(cause, detail=quoted(text))
        return spelled

    def _assign_texts(self, rows: Rows, floats_unspelled: bool) -> None:
        if len(self._parts) == 1:
            values: list[Any] = (
                list(rows.keys) if self._texts == ["$key"] else rows.evaluate("no-id", self._parts[0])
            )
            if _all_usable(values):
                rows.ids = values
                return
        rows.ids = rows.evaluate("no-id", partial(self._id, floats_unspelled))

    def _id(
        self, floats_unspelled: bool, record: Record, key: str | None, position: int, parent: Parent
    ) -> str:
        parts = [expression(record, key, position, parent) for expression in self._parts]
        if floats_unspelled and float in map(type, parts):
            raise SpellingNeeded
        if (made := make_id(parts)) is None:
            culprit = [make_id([part]) for part in parts].index(None)
            raise RecordError(
                f"has no usable id: {_why_unusable(self._texts[culprit], parts[culprit], record)}"
            )
        return made


def _why_unusable(text: str, part: object, record: Record) -> str:
    if text == "$key" and part is None:
        return "`$key` needs a mapping of records, and this is a list"
    if part is None:
        if text in record:
            return f"`{text}` is null."
        return f"`{text}` is missing.{nearest_name(text, *map(str, islice(record, 100)))}"
    return f"`{text}` is {'blank' if isinstance(part, str) else 'a list or mapping'}"


def duplicates(rows: Rows, docs: list[bytes]) -> list[Problem]:
    repeated: dict[str, list[int]] = {name: [] for name, count in Counter(rows.ids).items() if count > 1}
    for index, entity_id in enumerate(rows.ids):
        if entity_id in repeated:
            repeated[entity_id].append(index)
    return [
        shared_id(
            "shared-id",
            entity_id,
            [*map(rows.spot, indexes)],
            rows.lines[indexes[-1]] if rows.lines else None,
        )
        for entity_id, indexes in repeated.items()
        if len({docs[index] for index in indexes}) > 1
    ]
