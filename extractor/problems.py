"""The kinds of problem. A code decides how grave a problem is and what it holds; its text decides nothing."""

from typing import Literal, get_args

from ..shared.format.model import Problem
from ..shared.text import a_few

# Nothing of the file could be read.
FileCode = Literal[
    "empty", "encoding", "header", "hook", "lfs-pointer", "no-records", "nothing-found", "syntax", "too-large"
]
# A record was skipped before its id was known, so it could be any that the file had.
NamelessCode = Literal["bad-row", "expression", "no-id"]
# The record with a known id was skipped.
RecordCode = Literal["model", "type", "unstorable"]
WarningCode = Literal["repeated-key", "totals-row"]
Code = FileCode | NamelessCode | RecordCode | WarningCode | Literal["handler", "shared-id"]

FILE_CODES = frozenset(get_args(FileCode))
NAMELESS_CODES = frozenset(get_args(NamelessCode))
RECORD_CODES = frozenset(get_args(RecordCode))
_WARNING_CODES = frozenset(get_args(WarningCode))


def problem(
    code: Code, cause: str, line: int | None = None, record: str | None = None, *, detail: str = ""
) -> Problem:
    """As it is found. The state adds its key, its source and its revision."""
    severity = "warning" if code in _WARNING_CODES else "error"
    return Problem("", severity, "", "", cause, code, line=line, record=record, detail=detail)


def shared_id(entity_id: str, claimants: list[str], line: int | None = None) -> Problem:
    advice = "Keep one, or choose an `id` that tells them apart"
    cause = f"different records share this id ({a_few(claimants, 100)}); the last wins. {advice}"
    return problem("shared-id", cause, line, entity_id)


class FileError(Exception):
    """The whole file is unreadable."""

    def __init__(self, code: FileCode, cause: str, line: int | None = None, *, detail: str = "") -> None:
        super().__init__(cause)
        self.problem = problem(code, cause, line, detail=detail)


class RecordError(Exception):
    """One record can't be used."""

    def __init__(self, cause: str, *, field: str = "", detail: str = "") -> None:
        super().__init__(cause)
        self.field = field
        self.detail = detail
