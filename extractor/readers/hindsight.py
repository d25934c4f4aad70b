"""Reading the base again when newer revisions have come, so that the edited mapping was written for those.

`ignore: [password]` may have become `ignore: [secret]` because upstream renamed the field. So the edit
publishes no record or field that the log doesn't have already, unless the next revision keeps it too.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import structs

from ...shared.records.fields import is_list, is_mapping
from ...shared.records.storable import decode, encode
from ...shared.state.fold import Entities
from ..mapping.parsed import Parsed

Outline = dict[str, "Outline"]


def with_hindsight(parsed: Parsed, entities: Entities, next_records: Mapping[str, bytes]) -> Parsed:
    records: dict[str, bytes] = {}
    for entity_id, doc in parsed.records.items():
        entity = entities.get(entity_id)
        public = [other for other in (entity and bytes(entity.doc), next_records.get(entity_id)) if other]
        if doc in public:
            records[entity_id] = doc
        elif public:
            records[entity_id] = encode(_within(decode(doc), _outline([*map(decode, public)])))
    return structs.replace(parsed, records=records)


def _outline(values: list[Any]) -> Outline:
    """Every key that any of the values has, at every depth and through lists."""
    below: defaultdict[str, list[Any]] = defaultdict(list)
    waiting = list(values)
    while waiting:
        if is_list(value := waiting.pop()):
            waiting += value
        elif is_mapping(value):
            for key, item in value.items():
                below[key].append(item)
    return {key: _outline(items) for key, items in below.items()}


def _within(value: Any, outline: Outline) -> Any:
    if is_list(value):
        return [_within(item, outline) for item in value]
    if is_mapping(value):
        return {key: _within(item, outline[key]) for key, item in value.items() if key in outline}
    return value
