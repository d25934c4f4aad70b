"""The syntax of a changelog: YAML documents whose every value is one line of JSON."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from .model import Change, Findings, Revision
from .values import yaml_safe

T = TypeVar("T")

SEPARATOR = b"---\n"
_CHANGES = b"\nchanges:"
_ITEM = b"\n- "
_KEY = re.compile(rb"\n(\w+):")
_LISTS = {"problems", "resolved", "claims", "first_open"}

_encoder = msgspec.json.Encoder()
_decode_entries = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_items = msgspec.json.Decoder(list[Raw]).decode
_decode_change = msgspec.json.Decoder(Change).decode


def encode_fields(fields: Struct) -> bytes:
    lines: list[bytes] = []
    for key, value in _decode_entries(_encoder.encode(fields)).items():
        spelled = encode_items(_decode_items(value)) if key in _LISTS else b" " + bytes(value)
        lines.append(b"%s:%s\n" % (key.encode(), spelled))
    return yaml_safe(b"".join(lines))


def encode_items(items: Sequence[Any]) -> bytes:
    """List items, each on a line of its own after a line break."""
    return _ITEM.join([b"", *map(_encoder.encode, items)])


def encode_revision_head(revision: Revision, findings: Findings) -> bytes:
    return SEPARATOR + encode_fields(revision) + encode_fields(findings) + _CHANGES[1:]


def decode_fields(document: bytes, kind: type[T]) -> T:
    """Read a document, less its changes, by respelling it as one JSON object."""
    end = document.find(_CHANGES)
    _, *parts = _KEY.split(b"\n" + (document if end < 0 else document[:end]))
    members = [
        b'"%s":%s' % (key, b"[%s]" % value[3:].replace(_ITEM, b",") if value.startswith(_ITEM) else value)
        for key, value in zip(parts[::2], parts[1::2], strict=True)
    ]
    return msgspec.json.decode(b"{%s}" % b",".join(members), type=kind)


def decode_changes(document: bytes, entity_id: str | None = None) -> list[Change]:
    """Decode line by line, so that a change which is kept doesn't keep its whole revision in memory."""
    start = document.index(_CHANGES)
    if entity_id is None:
        lines = document.split(b"\n")
        return [_decode_change(line[2:]) for line in lines[document.count(b"\n", 0, start) + 2 :] if line]
    changes: list[Change] = []
    needle = b',"id":' + yaml_safe(_encoder.encode(entity_id))
    while (hit := document.find(needle, start)) >= 0:
        start = document.index(b"\n", hit)
        changes.append(_decode_change(document[document.rindex(b"\n", 0, hit) + 3 : start]))
    return [change for change in changes if change.id == entity_id]
