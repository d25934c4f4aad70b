"""The syntax of a changelog: YAML documents whose every value is one line of JSON."""

import re
from collections.abc import Sequence
from functools import lru_cache
from sys import intern
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from ..records.storable import top_level, yaml_safe
from .model import NO_FINDINGS, Change, Findings, Op, Place, RevisionHead

T = TypeVar("T")

SEPARATOR = b"---\n"
CHANGES = b"changes:"
_ITEM = b"\n- "
_KEY = re.compile(rb"\n(\w+):")
_LISTS = {"problems", "resolved", "claims", "first_open"}

_NO_DOC = Raw()


class _Line(Struct, omit_defaults=True, gc=False):
    """A change as the file has it."""

    op: Op
    collection: str
    id: str
    file: str = ""
    tag: str = ""
    source: str = ""
    action: str = ""
    doc: Raw = _NO_DOC


_encoder = msgspec.json.Encoder()
_decode_items = msgspec.json.Decoder(list[Raw]).decode
_decode_lines = msgspec.json.Decoder(_Line).decode_lines
shared_place = lru_cache(100_000)(Place)


def encode_fields(fields: Struct) -> bytes:
    lines: list[bytes] = []
    for key, value in top_level(_encoder.encode(fields)).items():
        spelled = _encode_items(_decode_items(value)) if key in _LISTS else b" " + bytes(value)
        lines.append(b"%s:%s\n" % (key.encode(), spelled))
    return yaml_safe(b"".join(lines))


def _encode_items(items: Sequence[Any]) -> bytes:
    """List items, each on a line of its own after a line break."""
    return _ITEM.join([b"", *map(_encoder.encode, items)])


def encode_revision_head(revision: RevisionHead, findings: Findings) -> bytes:
    return (
        SEPARATOR
        + encode_fields(revision)
        + (b"" if findings == NO_FINDINGS else encode_fields(findings))
        + CHANGES
    )


def decode_fields(document: bytes, kind: type[T]) -> T:
    """Read a document that has no changes, by respelling it as one JSON object."""
    _, *parts = _KEY.split(b"\n" + document)
    members = [
        b'"%s":%s' % (key, b"[%s]" % value[3:].replace(_ITEM, b",") if value.startswith(_ITEM) else value)
        for key, value in zip(parts[::2], parts[1::2], strict=True)
    ]
    return msgspec.json.decode(b"{%s}" % b",".join(members), type=kind)


def encode_changes(changes: Sequence[Change]) -> bytes:
    """Each on a line of its own after a line break."""
    lines = [
        _Line(
            change.op,
            change.collection,
            change.id,
            file,
            tag,
            "" if source == change.revision.source else source,
            change.action,
            Raw(bytes(change.doc)) if change.op != "remove" else _NO_DOC,
        )
        for change in changes
        for source, tag, file in [change.place]
    ]
    return yaml_safe(_encode_items(lines))


def decode_changes(lines: bytes, revision: RevisionHead, run: int) -> list[Change]:
    source = revision.source
    decoded = _decode_lines(lines[2:].replace(_ITEM, b"\n"))
    docs = [bytes(line.doc) for line in decoded]
    if not all(doc[:1] == b"{" or line.op == "remove" for line, doc in zip(decoded, docs, strict=True)):
        raise ValueError("a change has no record")
    return [
        Change(
            line.op,
            intern(line.collection),
            line.id,
            shared_place(line.source or source, line.tag, line.file),
            doc,
            line.action,
            revision,
            run,
        )
        for line, doc in zip(decoded, docs, strict=True)
    ]


def lines_with(lines: bytes, entity_id: str) -> bytes:
    """Those that may be about the id, found without decoding any."""
    spelled, found, end = yaml_safe(_encoder.encode(entity_id)), list[bytes](), 0
    while (hit := lines.find(spelled, end)) >= 0:
        end = lines.index(b"\n", hit) + 1
        found.append(lines[lines.rfind(b"\n", 0, hit) + 1 : end])
    return b"".join(found)
