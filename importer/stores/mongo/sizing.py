"""Cutting batches into pieces that the server can take in one transaction."""

from collections.abc import Iterable
from typing import Any

from pymongo import errors

from ....shared.records.fields import is_list, is_mapping
from ....shared.records.storable import decode
from ...limits import MAX_BATCH_INDEX_KEYS, MAX_BATCH_WRITES
from ..base import Document
from ..writes import Batch, Write
from .client import TOO_LARGE_FOR_CACHE, first_error

_TIMEOUTS = {50: "MaxTimeMSExpired", 262: "ExceededTimeLimit", 290: "TransactionExceededLifetimeLimitSeconds"}
# A server that is short of cache gives these errors. An election or a write of the application's gives them
# too, but seldom twice in a row.
_STRAIN = {112: "WriteConflict", 251: "NoSuchTransaction", 365: "TemporarilyUnavailable"}
_SHRINK_FACTOR = 4
_SUCCESSES_BEFORE_GROWING = 16

# A dotted field, split into its keys.
Path = list[str]


def indexed_values(value: Any, path: Path) -> list[Any]:
    """Return the values that an index on the path holds for a document. Each item of a list is one."""
    if not path:
        return value if is_list(value) else [value]
    if is_list(value):
        return [found for item in value for found in indexed_values(item, path)]
    return indexed_values(value[path[0]], path[1:]) if is_mapping(value) and path[0] in value else []


class BatchSizer:
    """Chooses how many writes to send at once, from their index keys and from how the server has coped."""

    def __init__(self) -> None:
        # For each collection, the paths of each index. None stands for a text or wildcard index.
        self._indexes: dict[str, list[list[Path] | None]] = {}
        # The present limit on a piece, and the number of pieces that went through since it last shrank.
        self._most_writes = MAX_BATCH_WRITES
        self._successes = 0
        # Whether the last piece failed with one of the _STRAIN errors.
        self._strained = False

    def note_indexes(self, collection: str, indexes: Iterable[Document]) -> None:
        """Remember a collection's indexes, as the server describes them, for estimating index keys."""
        self._indexes[collection] = []
        for index in indexes:
            fields = [field for field, _ in index["key"]]
            # The server describes a text index by the field `_fts`, and a wildcard index by `$**`.
            if any(field.endswith(("_fts", "$**")) for field in fields):
                self._indexes[collection].append(None)
            elif fields != ["_id"]:
                self._indexes[collection].append([field.split(".") for field in fields])

    def next_piece(self, batch: Batch, start: int) -> Batch:
        """Return the writes from `start` on that should be sent together. There is at least one."""
        piece = batch[start : start + self._most_writes]
        if not any(self._indexes.values()):
            return piece
        keys = 0
        for number, (write, _) in enumerate(piece):
            indexes = self._indexes.get(write.collection)
            if indexes:
                keys += _index_keys(write, indexes)
                if keys > MAX_BATCH_INDEX_KEYS and number:
                    return piece[:number]
        return piece

    def note_success(self) -> None:
        """Count a piece that went through, and let pieces grow again after enough of them."""
        self._strained = False
        self._successes += 1
        if self._successes % _SUCCESSES_BEFORE_GROWING == 0:
            self._most_writes = min(self._most_writes * 2, MAX_BATCH_WRITES)

    def note_failure(self, writes: int, error: errors.PyMongoError) -> None:
        """Make later pieces smaller if the error shows that a piece of so many writes was too much."""
        code = first_error(error).get("code")
        too_much = isinstance(error, errors.NetworkTimeout) or code in (TOO_LARGE_FOR_CACHE, *_TIMEOUTS)
        if too_much or (code in _STRAIN and self._strained):
            self._most_writes, self._successes = max(1, writes // _SHRINK_FACTOR), 0
        self._strained = code in _STRAIN


def _index_keys(write: Write, indexes: list[list[Path] | None]) -> int:
    """Estimate how many index keys the write adds. Those of the document that it replaces aren't known."""
    text, keys = bytes(write.doc), 0
    record = None
    for paths in indexes:
        if paths is None:
            keys += 1 + text.count(b" ") + text.count(b",")  # About one key for each word or value.
        elif any(b'"%s":[' % key.encode() in text for path in paths for key in path):
            record = record or decode(text)
            # The record is decoded only if its text shows a list on an indexed path. Each item is a key.
            keys += max(1, *(len(indexed_values(record, path)) for path in paths))
        else:
            keys += 1
    return keys
