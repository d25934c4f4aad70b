"""`export`: a collection's entities at a point, in five formats."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Annotated, Any, Literal, cast

import typer

from ...shared.memory import batched
from ...shared.queries.entities import Records, existing_fields
from ...shared.records.fields import Record
from ...shared.records.paths import paths
from ...shared.text import printable
from ..options import At, Changelogs, CollectionName, ConfigFile, Json, open_log
from ..output.terminal import json_bytes, write_bytes

_FORMULA = re.compile(r"[\s\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
# A spreadsheet set to another separator would start a new cell here.
_INNER_FORMULA = re.compile(r"(?<=[;\t])(?=[ \"]*[=@]|[ \"]*[+-][^;\t]*[(|!])")


def export_command(
    collection: CollectionName,
    at: At = None,
    format: Annotated[
        Literal["jsonl", "json", "yaml", "csv", "ejson"] | None, typer.Option(help="Default: jsonl.")
    ] = None,
    fields: Annotated[
        list[str] | None, typer.Option(metavar="A,B.C", help="Only these dotted fields, beside _id.")
    ] = None,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Print a collection's entities, each as its record plus _id.

    \b
    Examples:
      tagledger export mime_types --format ejson | mongoimport --db test --collection mime_types
      tagledger export mime_types --at v1.30.0 --format csv --fields source,extensions
    """
    records = Records(open_log(changelogs, config), collection, at)
    wanted = existing_fields(fields, records, collection) if fields else []
    chosen = map(paths(*wanted).only, records) if wanted else records
    name = format or ("json" if json else "jsonl")
    if name == "ejson":
        lines = _ejson(records, wanted)
    else:
        lines = _csv(chosen, wanted) if name == "csv" else _WRITERS[name](chosen)
    write_bytes(lines, paged=True)
    return 0


def _ejson(records: Records, fields: list[str]) -> Iterator[bytes]:
    """The canonical form, since the relaxed one can't tell the two sizes of integer apart."""
    from bson import json_util

    from ...shared.records.bson_documents import bson_document

    dumps = cast("Any", json_util).dumps
    for entity_id, record in records.items():
        document = bson_document(entity_id, record, records.shape)
        chosen = paths(*fields).only(document) if fields else document
        yield dumps(chosen, json_options=json_util.CANONICAL_JSON_OPTIONS).encode() + b"\n"


def _jsonl(records: Iterable[Record]) -> Iterator[bytes]:
    return (json_bytes(record) + b"\n" for record in records)


def _json(records: Iterable[Record]) -> Iterator[bytes]:
    separator = b"[\n"
    for record in records:
        yield separator + json_bytes(record)
        separator = b",\n"
    yield b"[]\n" if separator == b"[\n" else b"\n]\n"


def _yaml(records: Iterable[Record]) -> Iterator[bytes]:
    from ..output.block_yaml import dump_list

    batches = batched(records, 500)
    yield dump_list(next(batches, list[Record]()))
    yield from map(dump_list, batches)


def _csv(records: Iterable[Record], fields: list[str]) -> Iterator[bytes]:
    """Without `fields`, it goes through the records twice."""
    columns = fields or ["_id", *sorted({key for record in records for key in record} - {"_id"})]
    rows = (
        [_field(record, column) if fields else record.get(column) for column in columns] for record in records
    )
    for some in batched(chain([columns], rows), 500):
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in some)
        lines = text.getvalue()
        # CSV has no escapes, so control characters are spelled out for a terminal alone.
        yield ("\n".join(map(printable, lines.split("\r\n"))) if sys.stdout.isatty() else lines).encode()


def _field(record: Record, field: str) -> Any:
    found = paths(field).found(record)
    return found[0] if len(found) == 1 else found or None


def _cell(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = "" if value is None else value if isinstance(value, str) else json_bytes(value).decode()
    if ";" in text or "\t" in text:
        text = _INNER_FORMULA.sub("'", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


_WRITERS: dict[str, Callable[[Iterable[Record]], Iterator[bytes]]] = {
    "jsonl": _jsonl,
    "json": _json,
    "yaml": _yaml,
}
