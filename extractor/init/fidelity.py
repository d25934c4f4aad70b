"""The keys that keep values as their files have them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.settings import MAX_FIELD_CHARACTERS
from ..formats.base import Spelled
from ..formats.xml import PARAGRAPHS
from .sniffing import Reading

MOST_TYPED_FIELDS = 30

# In these, 1.50 and 1.5 are the same.
_QUANTITY = re.compile(r"(?i)(.*[._])?(lat|latitude|lon|lng|long|longitude|price|amount|score|weight|cvss.*)")
_PLAIN_KEY = re.compile(r"[^.*\\]+")
_INT64 = range(-(2**63), 2**63)


class Spellings:
    """Finds the fields in which a number would lose what was written, such as the version 1.10."""

    def __init__(self, *, bare_text: bool) -> None:
        """`bare_text` is for formats in which text needs no quotes, so that 1.10 may be meant as text."""
        self._bare_text = bare_text
        self._lossy: set[str] = set()
        self._mappings: set[str] = set()

    def see(self, value: Any, field: str = "") -> None:
        if isinstance(value, str):
            return
        if is_mapping(value):
            self._mappings.add(field)
            for key, item in value.items():
                if not isinstance(item, str) and _PLAIN_KEY.fullmatch(key):
                    self.see(item, f"{field}.{key}" if field else key)
        elif is_list(value):
            for item in value:
                self.see(item, field)
        elif _is_unstorable(value) or (self._bare_text and _is_respelled(value, field)):
            self._lossy.add(field)

    @property
    def types(self) -> Record:
        fields = [field for field in self._lossy - self._mappings if len(field) <= MAX_FIELD_CHARACTERS]
        shallow_first = sorted(fields, key=lambda field: (field.count("."), field))
        return dict.fromkeys(shallow_first[:MOST_TYPED_FIELDS], "string")


def _is_unstorable(value: object) -> bool:
    if isinstance(value, float):
        return not math.isfinite(value)
    return isinstance(value, int) and int(value) not in _INT64


def _is_respelled(value: object, field: str) -> bool:
    return isinstance(value, Spelled) and value.text != str(value) and not _QUANTITY.fullmatch(field)


def with_xml_keys(reading: Reading, records: Iterable[Record]) -> Reading:
    """`texts` for the elements that hold prose, and `lists` for those that repeat only in some records."""
    texts: set[str] = set()
    repeats: defaultdict[str, set[bool]] = defaultdict(set)

    def visit(element: Record) -> None:
        for name, value in element.items():
            if name.startswith(("@", "#")):
                continue
            repeats[name].add(is_list(value))
            for child in value if is_list(value) else [value]:
                if is_mapping(child):
                    texts.add(name) if _is_prose(child) else visit(child)

    for record in records:
        visit(record)
    lists = sorted(name for name, seen in repeats.items() if len(seen) > 1)
    return reading._replace(texts=tuple(sorted(texts)), lists=tuple(lists))


def _is_prose(element: Record) -> bool:
    children = [name for name in element if not name.startswith(("@", "#"))]
    return any(name in PARAGRAPHS for name in children) or bool(children and "#text" in element)
