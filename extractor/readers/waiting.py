"""A revision is read whole before any of it is recorded. Meanwhile a large one's records wait on disk."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from pathlib import Path

import msgspec

from ...shared.records.spool import Spool, Spooled
from ..mapping.parsed import Parsed

BYTES_IN_MEMORY = 30_000_000
# What a record's id, and its entry in a dict, take beside the record itself.
_BYTES_PER_RECORD = 130


class WaitingRoom:
    def __init__(self, folder: Path | None) -> None:
        self._spool = Spool(folder, BYTES_IN_MEMORY)
        # The file that was looked at last. Each is gone through in one go.
        self._last: dict[object, dict[str, bytes]] = {}

    def admit(self, parsed: Parsed, file_size: int) -> Parsed:
        """The file's size and its first record tell roughly what its records take."""
        records = parsed.records
        each = len(next(iter(records.values()), b"")) + _BYTES_PER_RECORD
        if self._spool.takes(max(file_size, len(records) * each)):
            return parsed
        waiting = _Waiting(self._spool.write(msgspec.msgpack.encode(records)), len(records), self._last)
        return msgspec.structs.replace(parsed, records=waiting)


class _Waiting(Mapping[str, bytes]):
    def __init__(self, data: Spooled, count: int, last: dict[object, dict[str, bytes]]) -> None:
        self._data = data
        self._count = count
        self._last = last
        # Not its address, which the next file can get once this one is freed.
        self._key = object()

    def _loaded(self) -> dict[str, bytes]:
        if self._key not in self._last:
            self._last.clear()
            self._last[self._key] = msgspec.msgpack.decode(bytes(self._data))
        return self._last[self._key]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded())

    def __getitem__(self, entity_id: str) -> bytes:
        return self._loaded()[entity_id]

    def keys(self) -> KeysView[str]:
        return self._loaded().keys()

    def values(self) -> ValuesView[bytes]:
        return self._loaded().values()

    def items(self) -> ItemsView[str, bytes]:
        return self._loaded().items()
