"""A revision is read whole before any of it is recorded. Meanwhile a large one's records wait on disk."""

from pathlib import Path

import msgspec

from ...shared.records.spool import Spool, Spooled
from ..mapping.parsed import LazyRecords, Parsed, Succeeding

BYTES_IN_MEMORY = 30_000_000
# What a record's id, and its entry in a dict, take beside the record itself.
_BYTES_PER_RECORD = 130


class WaitingRoom:
    def __init__(self, folder: Path | None) -> None:
        self._spool = Spool(folder, BYTES_IN_MEMORY)
        # The file that was looked at last. Each is gone through in one go.
        self._last: dict[object, dict[str, bytes]] = {}

    def admit(self, parsed: Parsed, file_size: int) -> Parsed:
        """The file's size and one of its records tell roughly what its records take."""
        records = parsed.records
        sample = records.unordered if isinstance(records, Succeeding) else records
        each = len(next(iter(sample.values()), b"")) + _BYTES_PER_RECORD
        if self._spool.takes(max(file_size, len(records) * each)):
            return parsed
        waiting = _Waiting(
            self._spool.write(msgspec.msgpack.encode(dict(records.items()))), len(records), self._last
        )
        return msgspec.structs.replace(parsed, records=waiting)


class _Waiting(LazyRecords):
    def __init__(self, data: Spooled, count: int, last: dict[object, dict[str, bytes]]) -> None:
        self._data = data
        self._count = count
        self._last = last
        # Not its address, which the next file can get once this one is freed.
        self._key = object()

    def _whole(self) -> dict[str, bytes]:
        if self._key not in self._last:
            self._last.clear()
            self._last[self._key] = msgspec.msgpack.decode(bytes(self._data))
        return self._last[self._key]

    def __len__(self) -> int:
        return self._count
