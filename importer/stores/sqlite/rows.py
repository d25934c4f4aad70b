"""Our rows in SQLite: their `_origin` and `doc` as two lines, and the application's part in them."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from ....shared.records.extended import as_plain, converted, may_be_extended
from ....shared.records.fields import Record, is_mapping
from ....shared.records.shapes import identified
from ....shared.records.storable import decode, top_level
from ..base import Marking, Origin, Write
from ..layout import Layout

to_json = msgspec.json.Encoder().encode
_sorted_json = msgspec.json.Encoder(order="sorted").encode


def _from_origin(key: str) -> str:
    """The application's rows can have anything in `_origin`."""
    return f"CASE WHEN json_valid(_origin) THEN json_extract(_origin, '$.{key}') END"


LOG, SOURCE = _from_origin("log"), _from_origin("source")
# json_extract can cut a text at its first NUL.
NO_COPY = f"(coalesce({_from_origin('id')}, _id) = _id OR instr(CAST(_id AS BLOB), x'00'))"
IS_UNMARKED = "_origin IS NULL"
# What `encode` gives. The application's JSON can have line breaks, but none inside a text.
BOTH_LINES = "CAST(replace(coalesce(_origin, ''), char(10), ' ') || char(10) || coalesce(doc, '') AS BLOB)"


def field(dotted: str) -> str:
    """Spelled as a query would spell it, since SQLite matches an index by its expression's text."""
    if dotted in ("_id", "_origin"):
        return dotted
    column = "_origin" if dotted.startswith("_origin.") else "doc"
    keys = dotted.removeprefix("_origin.").split(".")
    path = ".".join(key if key.isidentifier() else f'"{key}"' for key in keys)
    return "json_extract({}, '$.{}')".format(column, path.replace("'", "''"))


@lru_cache(1024)
def _unclosed(origin: Origin | None) -> bytes:
    return to_json(origin)[:-1]


def encode(write: Write, *, with_id: bool = True) -> bytes:
    doc, layout = bytes(write.doc), write.layout
    if b'"_' in doc and (b'"_id"' in doc or b'"_origin"' in doc):
        record = identified(write.id, decode(doc), layout.shape)
        del record["_id"]
        doc = to_json(record)
    if layout.shape.extended and may_be_extended(doc):
        doc = to_json(converted(decode(doc), as_plain))
    if layout.of_entities and with_id:
        return b'%s,"id":%s}\n%s' % (_unclosed(write.origin), to_json(write.id), doc)
    return b"%s}\n%s" % (_unclosed(write.origin), doc)


def read_back(data: bytes, layout: Layout) -> tuple[Origin, bytes]:
    origin, _, doc = data.partition(b"\n")
    if (ours := layout.fields) is not None:
        doc = to_json({name: value for name, value in (_mapping(doc) or {}).items() if name in ours})
    return msgspec.json.decode(origin, type=Origin), doc


def marking(data: bytes) -> Marking:
    origin = data.partition(b"\n")[0]
    return "none" if not origin else "ours" if "id" in decode(origin) else "old"


def _mapping(json: bytes) -> Record | None:
    with suppress(ValueError):
        return found if is_mapping(found := decode(json)) else None
    return None


def holds(data: bytes, write: Write) -> bool:
    if (bare := encode(write, with_id=False)) == data:
        return True
    (origin, doc), (its_origin, its_doc) = bare.split(b"\n"), data.split(b"\n", 1)
    if its_origin and decode(its_origin) | {"id": None} != decode(origin) | {"id": None}:
        return False
    if (record := _mapping(its_doc)) is None:
        return False
    ours = write.layout.fields
    found = {name: value for name, value in record.items() if ours is None or name in ours}
    return _sorted_json(found) == _sorted_json(decode(doc))


def with_their_fields(data: bytes, old_doc: Any, ours: frozenset[str]) -> bytes:
    """Each is kept as the application spelled it."""
    try:
        old = top_level(old_doc or b"")
    except (ValueError, TypeError):
        return data
    if ours.issuperset(old):
        return data
    theirs = to_json({name: value for name, value in old.items() if name not in ours}).replace(b"\n", b" ")
    return data[:-1] + (b"" if data.endswith(b"\n{}") else b",") + theirs[1:]
