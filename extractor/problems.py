"""The kinds of problem. A code decides how grave a problem is and what it holds; its text decides nothing."""

from collections.abc import Iterable
from typing import Literal, get_args
from zlib import crc32

from msgspec import structs

from ..shared.format.model import FileCode, Problem
from ..shared.text import a_few, shortened

# A record was skipped before its id was known, so it could be any that the file had.
NamelessCode = Literal["bad-row", "expression", "no-id"]
# The record with a known id was skipped.
RecordCode = Literal["model", "required", "respelled", "type", "unindexable", "unstorable"]
WarningCode = Literal["disputed-save", "repeated-key", "totals-row"]
Code = (
    FileCode
    | NamelessCode
    | RecordCode
    | WarningCode
    | Literal["bad-merge", "disputed-id", "handler", "missing-field", "not-unique", "shared-id"]
)

FILE_CODES = frozenset(get_args(FileCode))
NAMELESS_CODES = frozenset(get_args(NamelessCode))
RECORD_CODES = frozenset(get_args(RecordCode))
_WARNING_CODES = frozenset(get_args(WarningCode))


_MOST_EXAMPLES = 4


def problem(
    code: Code,
    cause: str,
    line: int | None = None,
    record: str | None = None,
    *,
    field: str = "",
    marks: Iterable[str | bytes] = (),
    ids: Iterable[str] = (),
    detail: str = "",
) -> Problem:
    """As it is found. The state adds its key, its source and its revision.

    `cause` stays in the log for good, so whatever the mapping might drop is quoted only in `detail`.
    `marks` tell the bad records apart wherever they stand, and only their digests are kept.
    """
    severity = "warning" if code in _WARNING_CODES else "error"
    if code in NAMELESS_CODES:  # Without a mark, it could never hold anything.
        marks = marks or [cause]
    digests = [f"{crc32(mark if isinstance(mark, bytes) else ascii(mark).encode()):08x}" for mark in marks]
    return Problem(
        "",
        severity,
        "",
        "",
        cause,
        code,
        line=line,
        record=record,
        field=field,
        marks=digests,
        ids=[*ids],
        detail=detail,
    )


def rejection(code: Code, entity_id: str, cause: str, detail: str = "") -> Problem:
    """Of one record, which holds its own entity."""
    return problem(code, cause, None, entity_id, marks=[entity_id], ids=[entity_id], detail=detail)


def shared_id(code: Code, entity_id: str, claimants: list[str], line: int | None = None) -> Problem:
    advice = "Keep one, or choose an `id` that tells them apart"
    cause = f"different records share this id ({a_few(claimants, 20)}); the last wins. {advice}"
    return problem(code, cause, line, entity_id, marks=[entity_id])


class Tally:
    """A file's problems, one for each cause however many records share it."""

    def __init__(self, problems: Iterable[Problem] = ()) -> None:
        self._firsts: dict[tuple[str, str], Problem] = {}
        self._counts: dict[tuple[str, str], int] = {}
        for found in problems:
            self.add(found)

    def __bool__(self) -> bool:
        return bool(self._firsts)

    def add(self, found: Problem) -> None:
        kind = (found.code, found.field)
        self._counts[kind] = self._counts.get(kind, 0) + found.count
        if (first := self._firsts.get(kind)) is None:
            lists = {name: [*getattr(found, name)] for name in ("examples", "marks", "ids")}
            self._firsts[kind] = structs.replace(found, **lists)
            return
        first.marks.extend(found.marks)
        first.ids.extend(found.ids)
        if len(first.examples) < _MOST_EXAMPLES:
            first.examples.append(
                f"record {shortened(found.record)}" if found.record else f"line {found.line}"
            )

    def problems(self) -> list[Problem]:
        return [structs.replace(first, count=self._counts[kind]) for kind, first in self._firsts.items()]


class FileError(Exception):
    """The whole file is unreadable."""

    def __init__(self, code: FileCode, cause: str, line: int | None = None, *, detail: str = "") -> None:
        super().__init__(cause)
        self.problem = problem(code, cause, line, detail=detail)


class RecordError(Exception):
    """One record can't be used."""

    def __init__(
        self, cause: str, *, field: str = "", detail: str = "", code: RecordCode | None = None
    ) -> None:
        """`code` takes the place of the step's own."""
        super().__init__(cause)
        self.code: RecordCode | None = code
        self.field = field
        self.detail = detail
