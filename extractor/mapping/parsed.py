"""What reading one file yields. Plain data, so that it can come back from another process."""

from abc import abstractmethod
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView

from msgspec import Struct

from ...shared.format.model import Problem
from ...shared.records.settings import IdType
from ..problems import FileCode, problem


class LazyRecords(Mapping[str, bytes]):
    """A file's records, which are put together only when they are gone through."""

    @abstractmethod
    def _whole(self) -> dict[str, bytes]: ...

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def __getitem__(self, entity_id: str) -> bytes:
        return self._whole()[entity_id]

    def keys(self) -> KeysView[str]:
        return self._whole().keys()

    def values(self) -> ValuesView[bytes]:
        return self._whole().values()

    def items(self) -> ItemsView[str, bytes]:
        return self._whole().items()


class Splice(Struct):
    """A stretch of a file's ids, and those that take its place. None stands for a row that is no record."""

    start: int
    stop: int
    ids: list[str | None]


class Succeeding(LazyRecords):
    """A file's records, with how they differ from those of its version before."""

    def __init__(
        self,
        before: "Succeeding | None",
        changed: Mapping[str, bytes],
        removed: list[str],
        splice: Splice | None,
    ) -> None:
        # Stands for this version, without keeping its records alive.
        self.token = object()
        self.follows: object | None = None if before is None else before.token
        self.changed = changed
        self.removed = removed
        self.unordered: dict[str, bytes] = (
            {} if before is None else (before._ordered or before.unordered).copy()
        )
        self.unordered.update(changed)
        for entity_id in removed:
            del self.unordered[entity_id]
        order: list[str | None] = [] if before is None else before._order
        self._order = order[: splice.start] + splice.ids + order[splice.stop :] if splice else order
        is_in_order = before is None or (splice is None and before._ordered is not None)
        self._ordered: dict[str, bytes] | None = self.unordered if is_in_order else None

    def _whole(self) -> dict[str, bytes]:
        if self._ordered is None:
            ids = [*filter(None, self._order)]
            self._ordered = dict(zip(ids, map(self.unordered.__getitem__, ids), strict=True))
        return self._ordered

    def __len__(self) -> int:
        return len(self.unordered)


class Parsed(Struct):
    records: Mapping[str, bytes] = {}
    problems: list[Problem] = []
    # Set when the file has no place for records at all. That is a problem only if it had entities.
    absence: str | None = None
    absence_detail: str = ""
    # Set when it has records, but `where` or `transform` dropped them all.
    sifted: str | None = None
    # The mapping's field names that none of its records has; None if it has no records.
    unmatched: dict[str, str | None] | None = None
    # Fields that are kept, beside an ignored one that is spelled alike.
    lookalikes: list[str] = []
    # Whether its records have values of Extended JSON.
    extended: bool = False
    # With `id: _id` and no `id_type`: the types that its ids have, in order.
    id_types: list[IdType] = []

    @classmethod
    def unreadable(cls, code: FileCode, cause: str, detail: str = "") -> "Parsed":
        return cls(problems=[problem(code, cause, detail=detail)])
