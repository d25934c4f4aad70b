"""What reading one file yields. Plain data, so that it can come back from another process."""

from collections.abc import Mapping

from msgspec import Struct

from ...shared.format.model import Problem
from ...shared.records.settings import IdType
from ..problems import FileCode, problem


class Succeeding(dict[str, bytes]):
    """A file's records, with how they differ from those of its version before."""

    # Stands for this version, without keeping its records alive.
    token: object
    follows: object | None
    changed: Mapping[str, bytes]
    removed: list[str]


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
