"""What reading one file yields. Plain data, so that it can come back from another process."""

from typing import Literal, NamedTuple

from msgspec import Struct

from ...shared.format.model import Severity
from ...shared.text import a_few


class Flaw(NamedTuple):
    """A problem, before it is tied to a source and a revision."""

    cause: str
    line: int | None = None
    record: str | None = None
    # "file": the file may hold more than was read. "record": the entity with the id `record` is held.
    holds: Literal["file", "record"] | None = None
    severity: Severity = "error"


def shared_id(entity_id: str, claimants: list[str], line: int | None = None) -> Flaw:
    advice = "Keep one, or choose an `id` that tells them apart"
    return Flaw(
        f"different records share this id ({a_few(claimants, 100)}); the last wins. {advice}", line, entity_id
    )


class Parsed(Struct):
    records: dict[str, bytes] = {}
    flaws: list[Flaw] = []
    # Set when the file has no place for records at all. That is a problem only if it had entities.
    absence: str | None = None
    # Set when it has records, but `transform` dropped them all.
    sifted: str | None = None
    # The mapping's field names that none of its records has; None if it has no records.
    unmatched: dict[str, str] | None = None

    @classmethod
    def unreadable(cls, cause: str) -> "Parsed":
        return cls(flaws=[Flaw(cause, holds="file")])


class RecordError(Exception):
    """One record can't be used."""
