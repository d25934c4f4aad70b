"""A stored document -> its model."""

from base64 import urlsafe_b64encode
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar, cast, overload
from uuid import UUID

import msgspec

from ...shared.records.fields import Record, is_list
from ...shared.records.paths import paths
from ..hooks.model_codec import model_codec

Model = TypeVar("Model")

_UUID_SUBTYPE = 4


@overload
def from_document(model: type[Model], document: Mapping[str, Any]) -> Model: ...
@overload
def from_document(model: Any, document: Mapping[str, Any]) -> Any: ...
def from_document(model: Any, document: Mapping[str, Any]) -> Any:
    """Read what pymongo returns, or the JSON of an SQLite row. Raises pydantic's ValidationError."""
    codec = model_codec(model)
    record: Record = {key: value for key, value in document.items() if key != "_origin"}
    for name in ("_id", "_origin"):
        if f"_source{name}" in record:
            record[name] = record.pop(f"_source{name}")
    if "_id" not in codec.fields:
        record.pop("_id", None)
    if codec.forbids_extra:  # The application's own fields are no mistake.
        record = {key: value for key, value in record.items() if key in codec.fields}
    for field, kind in codec.moments.items():
        record = paths(field).edited(record, lambda value, kind=kind: _as_json(value, kind))
    return codec.load(msgspec.json.encode(_as_json(record)))


def _as_json(value: Any, moments: str = "datetime") -> Any:
    """BSON has one type for a date and for a time with or without a zone, so the model has to tell."""
    if type(value).__name__ == "DBRef":
        value = value.as_doc()
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in cast("Record", value).items()}
    if is_list(value):
        return [_as_json(item, moments) for item in value]
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        return {"date": moment.date(), "naive": moment.replace(tzinfo=None)}.get(moments, moment).isoformat()
    if isinstance(value, bytes):
        is_uuid = getattr(value, "subtype", 0) == _UUID_SUBTYPE
        return str(UUID(bytes=bytes(value))) if is_uuid else urlsafe_b64encode(value).decode()
    if value is None or type(value) in (str, int, float, bool):
        return value
    return int(value) if isinstance(value, int) else str(value)
