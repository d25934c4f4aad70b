"""The name by which people know an entity, where its id says little."""

import re
from functools import lru_cache

from ..records.fields import is_mapping
from ..records.storable import decode, top_level
from ..text import shortened

# Best first.
_NAMING_KEYS = (
    r"(display.?)?name|title|label",
    r"(full|common|official|short|english).?name(.en)?|(name|title|label).en|.*display.?name",
)
_LONGEST = 100


@lru_cache(4096)
def _candidates(keys: tuple[str, ...]) -> list[str]:
    return [key for pattern in _NAMING_KEYS for key in keys if re.fullmatch(pattern, key, re.IGNORECASE)]


def readable_name(doc: bytes) -> str:
    """Empty if the record has none. Of a name in several languages, the English one."""
    fields = top_level(doc) if doc else {}
    for key in _candidates(tuple(fields)):
        value = decode(fields[key])
        if is_mapping(value):
            value = value.get("en") or value.get("common")
        if isinstance(value, str) and value.strip():
            return shortened(value.strip(), _LONGEST)
    return ""
