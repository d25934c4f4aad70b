"""Keeps a large revision's records on disk while they wait to be recorded.

A revision is read whole before any of it is recorded, and its records may not all fit in memory.
"""

from pathlib import Path

import msgspec

from ...shared.records.spool import Spool, SpooledDoc
from ..mapping.parsed import LazyRecords, ParsedFile, VersionedRecords

# How many bytes of one revision's records stay in memory.
BYTES_IN_MEMORY = 30_000_000
# The memory that a record's id and its entry in a dict take, beside the record itself.
_OVERHEAD_PER_RECORD = 130


class RecordBuffer:
    """Holds the records of one revision's parsed files: in memory up to a limit, then in a temporary file."""

    def __init__(self, folder: Path | None) -> None:
        self._spool = Spool(folder, BYTES_IN_MEMORY)
        # The records of the one file that was last loaded from disk. Files are gone through one at a time.
        self._load_cache: dict[object, dict[str, bytes]] = {}

    def admit(self, parsed: ParsedFile, file_size: int) -> ParsedFile:
        """Return the file itself if its records fit in memory, or else a copy that reads them from disk.

        The memory that the records take is estimated from the file's size and from one record.
        """
        records = parsed.records
        # Reading `VersionedRecords` directly would first put them all in order, which a sample doesn't need.
        sample = records.unordered if isinstance(records, VersionedRecords) else records
        record_size = len(next(iter(sample.values()), b"")) + _OVERHEAD_PER_RECORD
        if self._spool.try_reserve(max(file_size, len(records) * record_size)):
            return parsed
        data = self._spool.write(msgspec.msgpack.encode(dict(records.items())))
        return msgspec.structs.replace(parsed, records=_RecordsOnDisk(data, len(records), self._load_cache))


class _RecordsOnDisk(LazyRecords):
    """One file's records, which are loaded on demand into a cache that holds one file at a time."""

    def __init__(self, data: SpooledDoc, count: int, load_cache: dict[object, dict[str, bytes]]) -> None:
        self._data = data
        self._count = count
        self._load_cache = load_cache
        # `id(self)` wouldn't do as the key, since the next file can get that address once this one is freed.
        self._cache_key = object()

    def _as_dict(self) -> dict[str, bytes]:
        if self._cache_key not in self._load_cache:
            self._load_cache.clear()
            self._load_cache[self._cache_key] = msgspec.msgpack.decode(bytes(self._data))
        return self._load_cache[self._cache_key]

    def __len__(self) -> int:
        return self._count
