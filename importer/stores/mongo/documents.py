"""Our documents in MongoDB: their bytes, and the application's part in them."""

import struct
from functools import lru_cache
from typing import Any, cast
from zlib import crc32

import bson
import msgspec
from bson import Binary, CodecOptions, ObjectId, json_util
from bson.codec_options import DatetimeConversion
from bson.raw_bson import RawBSONDocument

from ....shared.records.bson_documents import bson_document, bson_id, id_text
from ....shared.records.extended import as_plain
from ....shared.records.fields import is_list, is_mapping
from ....shared.records.settings import IdType
from ....shared.records.storable import decode, top_level
from ..base import APPLICATION, UNMARKED, Marking, Origin, Owner, Write
from ..layout import Layout
from .client import Document

# Mappings stay raw, since decoding turns `{$ref, $id}` into a DBRef.
RAW = CodecOptions(RawBSONDocument, tz_aware=True, datetime_conversion=DatetimeConversion.DATETIME_AUTO)

# A comparison finds only values of its own type, so each type of id is a range of its own.
ID_RANGES: dict[IdType, Document] = {
    "string": {"$gte": ""},
    "int": {"$gte": -(2**63), "$type": ["int", "long"]},
    "uuid": {"$gte": Binary(bytes(16), 4), "$lte": Binary(b"\xff" * 16, 4)},
    "objectid": {"$gte": ObjectId(bytes(12))},
}
_NO_COPY = {"$eq": [{"$ifNull": ["$_origin.id", "$_id"]}, "$_id"]}
_TEXT, _INT32, _INT64 = 0x02, 0x10, 0x12
_length, _length_at = struct.Struct("<i").pack, struct.Struct("<i").unpack_from
# With more, naming those that a document lacks costs more than a pipeline does.
_MOST_FIELDS_TO_UNSET = 100


def of_log(log: str) -> Document:
    return {"_origin.log": log, "$expr": _NO_COPY}


def key_of(write: Write, data: bytes = b"") -> Any:
    """An upsert takes its `_id` from this, so it has the size of integer that the document has."""
    key = bson_id(write.id, write.layout.shape.id_type)
    return bson.Int64(key) if data and data[4] == _INT64 else key


@lru_cache(1024)
def _origin_elements(origin: Origin) -> bytes:
    return _elements(msgspec.structs.asdict(origin))


def _elements(document: Document) -> bytes:
    """A BSON document is its length, its elements and a NUL. An element is a type, a name and a value."""
    return bson.encode(document)[4:-1]


def encode(write: Write, *, with_id: bool = True) -> bytes:
    """It is put together from elements, so that the id and a shared `_origin` are encoded only once."""
    assert write.origin
    doc, layout, origin = bytes(write.doc), write.layout, _origin_elements(write.origin)
    record, shape = decode(doc), layout.shape
    key = write.id
    if shape.natives or shape.extended or shape.id_type != "string" or "_id" in record or "_origin" in record:
        record = bson_document(write.id, record, shape, doc)
        key = record.pop("_id")
    if type(key) is str:
        text = key.encode() + b"\0"
        kind, key = b"\2", _length(len(text)) + text
    else:
        element = _elements({"": key})
        kind, key = element[:1], element[2:]
    if write.carried and (ours := layout.fields) is not None:
        record |= {name: value for name, value in opened(write.carried).items() if name not in ours}
    if with_id and layout.of_entities:
        origin = b"".join((origin, kind, b"id\0", key))
    fields = bson.encode(record)[4:-1]
    body = b"".join((kind, b"_id\0", key, fields, b"\3_origin\0", _length(len(origin) + 5), origin, b"\0\0"))
    return _length(len(body) + 4) + body


def read_back(data: bytes, layout: Layout) -> tuple[Origin, bytes]:
    document, ours = opened(data), layout.fields
    origin = msgspec.convert(dict(document.pop("_origin")), Origin)
    record = {
        name: value for name, value in document.items() if name != "_id" and (ours is None or name in ours)
    }

    def as_json(value: Any) -> object:
        if isinstance(value, dict | RawBSONDocument):
            return {name: as_json(item) for name, item in cast("Document", value).items()}
        if is_list(value):
            return list(map(as_json, value))
        if value is None or (type(value) in (str, int, float, bool) and not layout.shape.extended):
            return value
        wrapper = cast("Any", json_util).default(value, json_util.CANONICAL_JSON_OPTIONS)
        return wrapper if layout.shape.extended else as_plain(wrapper)

    return origin, msgspec.json.encode(as_json(record))


def opened(data: bytes) -> Document:
    return dict(RawBSONDocument(data, RAW))


def _id_in(data: bytes) -> Any:
    """The server puts `_id` first: a type byte, the name, and for text its length and the text."""
    if data[4] == _TEXT:
        return data[13 : 12 + _length_at(data, 9)[0]].decode()
    return opened(data)["_id"]


def keyed(page: bytes) -> list[tuple[Any, bytes]]:
    """Each of these documents, which stand one after another, with its `_id`."""
    found: list[tuple[Any, bytes]] = []
    start = 0
    while start < len(page):
        data = page[start : (start := start + _length_at(page, start)[0])]
        found.append((_id_in(data), data))
    return found


def marking(data: bytes) -> Marking:
    origin = opened(data).get("_origin")
    return "none" if origin is None else "ours" if "id" in origin else "old"


def owner(document: Document) -> Owner:
    if (origin := document.get("_origin")) is None:
        return UNMARKED
    if not is_mapping(origin) or id_text(origin.get("id", document["_id"])) != id_text(document["_id"]):
        return APPLICATION
    return Owner(origin.get("log", ""), origin.get("source"))


def holds(data: bytes, write: Write) -> bool:
    if (bare := encode(write, with_id=False)) == data:
        return True
    ours, expected = write.layout.fields, opened(bare)
    found = {name: value for name, value in opened(data).items() if ours is None or name in ours}
    origin = found.get("_origin") or expected["_origin"]
    found["_origin"] = {name: value for name, value in origin.items() if name != "id"}
    return _comparable(found) == _comparable(expected)


def _comparable(value: Any) -> object:
    """An ODM writes keys in its own order, and integers in its own size. 1, 1.0 and true stay apart."""
    if isinstance(value, dict | RawBSONDocument):
        return {name: _comparable(item) for name, item in cast("Document", value).items()}
    if is_list(value):
        return list(map(_comparable, value))
    return (
        int(value)
        if isinstance(value, bson.Int64)
        else value
        if type(value) in (str, int)
        else (repr(value),)
    )


def _variable(collection: str, fields: frozenset[str], let: Document) -> str:
    """Holds the collection's fields, so that a command states them once."""
    if (name := f"ours{crc32(collection.encode()):x}") not in let:
        let[name] = {"$literal": sorted(fields)}
    return f"$${name}"


@lru_cache(1024)
def _are_paths(fields: frozenset[str]) -> bool:
    return len(fields) <= _MOST_FIELDS_TO_UNSET and all(
        name and "." not in name and not name.startswith("$") for name in fields
    )


def _without_id(data: bytes) -> RawBSONDocument:
    """For an integer. The server finds 5 in either size, but takes the other size for a change of `_id`."""
    rest = data[13 if data[4] == _INT32 else 17 :]
    return RawBSONDocument(_length(len(rest) + 4) + rest)


def update(write: Write, data: bytes, let: Document) -> Document | list[Document] | None:
    """One atomic change that spares the application's fields. None where a plain replacement will do."""
    doc, ours, is_int = bytes(write.doc), write.layout.fields, data[4] in (_INT32, _INT64)
    document = _without_id(data) if is_int else RawBSONDocument(data)
    # Only a pipeline's literal can have any key with a `$`.
    has_dollar = b'"$' in doc
    if ours is None and not has_dollar and not is_int:
        return None
    if ours is not None and _are_paths(ours) and not has_dollar and not write.carried:
        present = opened(data) if b'"_id"' in doc or b'"_origin"' in doc else top_level(doc)
        absent = ours.difference(present, ("_id", "_origin"))
        return {"$set": document, "$unset": dict.fromkeys(absent, "")} if absent else {"$set": document}
    parts: list[Document] = [{"_id": "$_id"}, {"$literal": document}]
    if ours is not None:
        is_theirs = {"$not": {"$in": ["$$this.k", _variable(write.collection, ours, let)]}}
        theirs = {"$filter": {"input": {"$objectToArray": "$$ROOT"}, "cond": is_theirs}}
        parts.append({"$arrayToObject": theirs})
    return [{"$replaceWith": {"$mergeObjects": parts}}]
