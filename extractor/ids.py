"""An entity's id: always text, and unambiguous when joined from parts."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from ..shared.values import MAX_ID_BYTES, check_id
from .formats.base import as_written


def make_id(parts: Sequence[Any]) -> str | None:
    """None if a part is missing, blank, a list or a mapping."""
    texts: list[str] = []
    for part in parts:
        text = as_written(part.value if isinstance(part, Enum) else part)
        if not text or text.isspace():
            return None
        texts.append(text if len(parts) == 1 else text.replace("\\", "\\\\").replace("|", "\\|"))
    entity_id = "|".join(texts)
    check_id(entity_id)
    return entity_id


def all_usable(values: list[Any]) -> bool:
    """Whether `make_id` would return every one of these single parts as it is. Decided at C speed."""
    return (
        set(map(type, values)) == {str}
        and all(map(str.strip, values))
        and max(map(len, values)) <= MAX_ID_BYTES // 4
        and "".join(values).isprintable()
    )
