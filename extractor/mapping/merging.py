"""`merge`: records that share an id, as layers of one entity."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.storable import decode


def stacked(ids: list[str], docs: list[bytes]) -> dict[str, bytes]:
    """One file's records by id. Several with one id become a JSON list, since patches don't combine."""
    layers: dict[str, list[bytes]] = {}
    for entity_id, doc in zip(ids, docs, strict=True):
        layers.setdefault(entity_id, []).append(doc)
    return {name: each[0] if len(each) == 1 else b"[%s]" % b",".join(each) for name, each in layers.items()}


def merged(docs: Iterable[bytes]) -> Record:
    """The first layer, with each of the others applied as a JSON Merge Patch (RFC 7396)."""
    layers = (layer for value in map(decode, docs) for layer in (value if is_list(value) else [value]))
    return reduce(_patched, layers)


def _patched(target: Any, patch: Any) -> Any:
    if not is_mapping(patch):
        return patch
    result: Record = dict(target) if is_mapping(target) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _patched(result.get(key), value)
    return result
