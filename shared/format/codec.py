"""The syntax of a changelog: YAML documents whose every value is one line of JSON."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from ..records.storable import yaml_safe
from .model import Change, Findings, RevisionHead

T = TypeVar("T")

SEPARATOR = b"---\n"
_CHANGES = b"changes:"
_OPENING_BRACE = ord("{")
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


def encode_revision_head(revision: RevisionHead, findings: Findings) -> bytes:
    return SEPARATOR + encode_fields(revision) + encode_fields(findings) + _CHANGES


def decode_fields(document: bytes, kind: type[T]) -> T:
    """Read a document that has no changes, by respelling it as one JSON object."""
    _, *parts = _KEY.split(b"\n" + document)
    members = [
        b'"%s":%s' % (key, b"[%s]" % value[3:].replace(_ITEM, b",") if value.startswith(_ITEM) else value)
        for key, value in zip(parts[::2], parts[1::2], strict=True)
    ]
    return msgspec.json.decode(b"{%s}" % b",".join(members), type=kind)


def split_revision(lines: list[bytes]) -> tuple[bytes, list[bytes]]:
    """A revision's other fields, and the lines of its changes, which come last."""
    for number, line in enumerate(lines):
        if line.startswith(_CHANGES):
            return b"".join(lines[:number]), lines[number + 1 :]
    raise ValueError("a revision has no `changes`")


def decode_changes(lines: list[bytes], entity_id: str | None = None) -> list[Change]:
    """Line by line, so that a change which is kept doesn't keep its whole revision in memory."""
    if entity_id is None:
        changes = [_decode_change(line[2:]) for line in lines]
        for change in changes:
            if change.op != "remove" and not (change.doc and memoryview(change.doc)[0] == _OPENING_BRACE):
                raise ValueError("a change has no record")
        return changes
    spelled = yaml_safe(_encoder.encode(entity_id))
    likely = decode_changes([line for line in lines if spelled in line])
    return [change for change in likely if change.id == entity_id]
