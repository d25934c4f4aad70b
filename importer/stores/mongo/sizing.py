"""How much of a batch a server can take at once."""

from collections.abc import Iterable
from typing import Any

from pymongo import errors

from ....shared.records.fields import is_list, is_mapping
from ....shared.records.storable import decode
from ...limits import MAX_BATCH_INDEX_KEYS, MAX_BATCH_WRITES
from ..base import Batch, Write
from .client import Document, first_error

TOO_LARGE_FOR_CACHE = 388
_TIMEOUTS = {50: "MaxTimeMSExpired", 262: "ExceededTimeLimit", 290: "TransactionExceededLifetimeLimitSeconds"}
# A server short of cache gives these. So does an election or the application's write, but seldom twice.
_STRAIN = {112: "WriteConflict", 251: "NoSuchTransaction", 365: "TemporarilyUnavailable"}
_SHRINK_FACTOR = 4
_SUCCESSES_BEFORE_GROWING = 16

Path = list[str]


def indexed_values(value: Any, path: Path) -> list[Any]:
    """What an index on the path holds of a document. Lists are looked into."""
    if not path:
        return value if is_list(value) else [value]
    if is_list(value):
        return [found for item in value for found in indexed_values(item, path)]
    return indexed_values(value[path[0]], path[1:]) if is_mapping(value) and path[0] in value else []


class Sizer:
    def __init__(self) -> None:
        # Collection -> each index's paths; None for a text or wildcard index, which can hold any word.
        self._indexes: dict[str, list[list[Path] | None]] = {}
        self._most_writes = MAX_BATCH_WRITES
        self._successes = 0
        self._strained = False

    def learn(self, collection: str, indexes: Iterable[Document]) -> None:
        keys = [[field for field, _ in index["key"]] for index in indexes]
        self._indexes[collection] = [
            None
            if any(field.endswith(("_fts", "$**")) for field in fields)
            else [f.split(".") for f in fields]
            for fields in keys
            if fields != ["_id"]
        ]

    def piece(self, batch: Batch, start: int) -> Batch:
        """The writes to send next: at least one."""
        piece, keys = batch[start : start + self._most_writes], 0
        for number, (write, _) in enumerate(piece if any(self._indexes.values()) else ()):
            if indexes := self._indexes.get(write.collection):
                keys += _index_keys(write, indexes)
                if keys > MAX_BATCH_INDEX_KEYS and number:
                    return piece[:number]
        return piece

    def succeeded(self) -> None:
        self._strained = False
        self._successes += 1
        if self._successes % _SUCCESSES_BEFORE_GROWING == 0:
            self._most_writes = min(self._most_writes * 2, MAX_BATCH_WRITES)

    def failed(self, writes: int, error: errors.PyMongoError) -> None:
        """A batch that was too much for the server would be so again."""
        code = first_error(error).get("code")
        too_much = isinstance(error, errors.NetworkTimeout) or code in (TOO_LARGE_FOR_CACHE, *_TIMEOUTS)
        if too_much or (code in _STRAIN and self._strained):
            self._most_writes, self._successes = max(1, writes // _SHRINK_FACTOR), 0
        self._strained = code in _STRAIN


def _index_keys(write: Write, indexes: list[list[Path] | None]) -> int:
    """An estimate. The keys of the document that it replaces aren't known."""
    text, keys = bytes(write.doc), 0
    record = None
    for paths in indexes:
        if paths is None:
            keys += 1 + text.count(b" ") + text.count(b",")
        elif any(b'"%s":[' % key.encode() in text for path in paths for key in path):
            record = record or decode(text)
            keys += max(1, *(len(indexed_values(record, path)) for path in paths))
        else:
            keys += 1
    return keys
