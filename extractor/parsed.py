"""What reading one file yields. Plain data, so that it can come back from another process."""

from typing import Literal, NamedTuple

from msgspec import Struct

from ..shared.model import Severity


class Flaw(NamedTuple):
    """A problem, before it is tied to a source and a revision."""

    cause: str
    line: int | None = None
    record: str | None = None
    # "file": the file may hold more than was read. "record": the entity with the id `record` is held.
    holds: Literal["file", "record"] | None = None
    severity: Severity = "error"


class Parsed(Struct):
    records: dict[str, bytes] = {}
    flaws: list[Flaw] = []
    # Set when the file has no place for records at all. That is a problem only if it had entities.
    absence: str | None = None

    @classmethod
    def unreadable(cls, cause: str) -> "Parsed":
        return cls(flaws=[Flaw(cause, holds="file")])


class RecordError(Exception):
    """One record can't be used."""
