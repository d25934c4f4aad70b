"""Converts a document from a database back into an instance of the user's model."""

from base64 import urlsafe_b64encode
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar, cast, overload
from uuid import UUID

import msgspec

from ...shared.records.fields import Record, is_list
from ...shared.records.paths import compile_paths
from ..hooks.model_codec import model_codec

Model = TypeVar("Model")


@overload
def from_document(model: type[Model], document: Mapping[str, Any]) -> Model: ...
@overload
def from_document(model: Any, document: Mapping[str, Any]) -> Any: ...
def from_document(model: Any, document: Mapping[str, Any]) -> Any:
    """Return an imported document as an instance of `model`.

    `model` is a pydantic model, a dataclass, or a union of them. `document` is what pymongo returns, or the
    decoded JSON of an SQLite row. A document that doesn't fit the model raises pydantic's ValidationError.
    """
    codec = model_codec(model)
    record: Record = {key: value for key, value in document.items() if key != "_origin"}
    # A record's own `_id` or `_origin` is stored under another name, since the importer uses those two.
    for name in ("_id", "_origin"):
        if f"_source{name}" in record:
            record[name] = record.pop(f"_source{name}")
    if "_id" not in codec.fields:
        record.pop("_id", None)
    if codec.forbids_extra:  # The application may have added fields, which must not fail validation.
        record = {key: value for key, value in record.items() if key in codec.fields}
    for field, kind in codec.date_fields.items():
        record = compile_paths(field).transform(record, lambda value, kind=kind: _bson_to_json(value, kind))
    return codec.load(msgspec.json.encode(_bson_to_json(record)))


def _bson_to_json(value: Any, datetime_kind: str = "datetime") -> Any:
    """Convert a value, with any BSON types in it, to plain JSON values.

    BSON has one type for dates and times, so `datetime_kind` says which the model wants: `date`, `datetime`
    (in UTC) or `naive` (without a zone).
    """
    if type(value).__name__ == "DBRef":
        value = value.as_doc()
    if isinstance(value, Mapping):
        return {key: _bson_to_json(item) for key, item in cast("Record", value).items()}
    if is_list(value):
        return [_bson_to_json(item, datetime_kind) for item in value]
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        by_kind = {"date": moment.date(), "naive": moment.replace(tzinfo=None), "datetime": moment}
        return by_kind[datetime_kind].isoformat()
    if isinstance(value, bytes):
        is_uuid = getattr(value, "subtype", 0) == 4  # This is the subtype of BSON binaries for UUIDs.
        return str(UUID(bytes=bytes(value))) if is_uuid else urlsafe_b64encode(value).decode()
    if value is None or type(value) in (str, int, float, bool):
        return value
    return int(value) if isinstance(value, int) else str(value)
