"""Writes records as block-style YAML that reads back the same in YAML 1.1 and 1.2.

Events go straight to ruamel.yaml's C emitter. Its own dumper leaves `no` and `1:30` unquoted, and is slow.
"""

import io
import re
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

from ...shared.records.fields import Record, is_list, is_mapping

_events: Any = import_module("ruamel.yaml.events")
_CEmitter: Any = import_module("_ruamel_yaml").CEmitter

# This matches text that begins like a word, and that no YAML version reads as a boolean or as null.
_SURELY_TEXT = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)(?:[^\W\d]|\$)[ -~\w]*")
# An event's first arguments are its anchor, its tag, and whether the tag may be left out. For a scalar, the
# last is a pair: one flag for the plain style, and one for the quoted styles.
_MAPPING_START = _events.MappingStartEvent(None, None, True, flow_style=False)
_SEQUENCE_START = _events.SequenceStartEvent(None, None, True, flow_style=False)
_MAPPING_END, _SEQUENCE_END = _events.MappingEndEvent(), _events.SequenceEndEvent()


def dump_list(records: list[Record]) -> bytes:
    """Return the records as a YAML sequence. Non-empty results can be concatenated into one sequence."""
    stream = io.BytesIO()
    emit = _CEmitter(stream, allow_unicode=True, width=-1, encoding="utf-8").emit
    emit(_events.StreamStartEvent(encoding="utf-8"))
    emit(_events.DocumentStartEvent(explicit=False))
    _emit_value(records, emit)
    emit(_events.DocumentEndEvent(explicit=False))
    emit(_events.StreamEndEvent())
    return stream.getvalue()


def _emit_value(value: Any, emit: Callable[[Any], None]) -> None:
    """Pass the YAML events of a JSON value, and of all that it contains, to `emit`."""
    if is_mapping(value):
        emit(_MAPPING_START)
        for key, item in value.items():
            emit(_make_string_event(key))
            _emit_value(item, emit)
        emit(_MAPPING_END)
    elif is_list(value):
        emit(_SEQUENCE_START)
        for item in value:
            _emit_value(item, emit)
        emit(_SEQUENCE_END)
    elif isinstance(value, str):
        emit(_make_string_event(value))
    else:
        # YAML 1.1 wants a dot in every float, so `1e+20` becomes `1.0e+20`.
        literal = "null" if value is None else re.sub(r"^(-?\d+)e", r"\1.0e", repr(value).lower())
        emit(_events.ScalarEvent(None, None, (True, True), literal))


@lru_cache(10_000)
def _make_string_event(text: str) -> Any:
    """Return the YAML event for a string, which is quoted unless every parser would read it as a string."""
    # `_1` begins like a word, but is a number to some parsers.
    is_plain = _SURELY_TEXT.fullmatch(text) and text.strip("_0123456789.eE+-")
    return _events.ScalarEvent(None, None, (True, True), text, style=None if is_plain else '"')
