"""What a check found: the difference between a log, and the same log after the rehearsal."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET, structs

from ...shared.errors import FINDINGS_EXIT_CODE, RefusedError
from ...shared.format.model import HANDLER_READING, Problem, totals
from ...shared.log.chain import Log
from ...shared.queries.deltas import Delta
from ...shared.queries.diff import Difference, Filters, diff_span, tally
from ...shared.queries.entities import Dangling, dangling_references
from ...shared.records.fields import is_list, is_mapping
from ...shared.state.restore import head_ledger
from ...shared.state.versions import last_versions

NOT_SHOWN = "(not shown)"


class Refusal(NamedTuple):
    reason: str
    # The option of `import` that approves it, if there is one.
    option: str | None


class Reference(NamedTuple):
    """One that would dangle, with the place of the entity that has it."""

    dangling: Dangling
    source: str
    file: str


@dataclass
class CheckResult:
    # None where only the config was checked.
    source: str | None
    # What was checked, and what it was compared with, in words.
    checked: str
    base: str
    changes: list[Difference]
    # Those that are new, or have got worse.
    problems: list[Problem]
    mended: list[Problem]
    # Those that were there before, and stay.
    old_problems: list[Problem]
    dangling: list[Reference]
    refusals: list[Refusal] = field(default_factory=list[Refusal])
    notes: list[str] = field(default_factory=list[str])
    # Problem's key -> what only the user's own terminal may show of it.
    details: dict[str, str] = field(default_factory=dict[str, str], repr=False)

    @property
    def new_errors(self) -> int:
        return sum(problem.severity == "error" for problem in self.problems)

    @property
    def old_errors(self) -> int:
        return sum(problem.severity == "error" for problem in self.old_problems)

    @property
    def exit_code(self) -> int:
        if self.refusals:
            return RefusedError.exit_code
        return FINDINGS_EXIT_CODE if self.new_errors or self.dangling else 0

    def as_json(self) -> dict[str, Any]:
        counts = tally(self.changes)
        return {
            "source": self.source,
            "checked": self.checked,
            "base": self.base,
            **totals(counts),
            "collections": counts,
            "changes": [change.as_json() for change in self.changes],
            "new_errors": self.new_errors,
            "old_errors": self.old_errors,
            "problems": [*map(_problem_json, self.problems)],
            "mended": [*map(_problem_json, self.mended)],
            "dangling": [
                each.dangling._asdict() | {"source": each.source, "file": each.file} for each in self.dangling
            ],
            "refusals": [refusal._asdict() for refusal in self.refusals],
            "notes": self.notes,
            "exit_code": self.exit_code,
        }


def _problem_json(problem: Problem) -> dict[str, Any]:
    return msgspec.to_builtins(structs.replace(problem, marks=[]))


class _Veiled(Difference):
    """Under an edited mapping, a value may go because it is now ignored."""

    def fields(self) -> list[Delta]:
        return [
            structs.replace(delta, old=NOT_SHOWN)
            if delta.new is UNSET or is_mapping(delta.old) or is_list(delta.old)
            else delta
            for delta in super().fields()
        ]

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"old": None}


def changes_between(before: Log, after: Log) -> list[Difference]:
    if after.runs == before.runs:
        return []
    edited = _edited(before, after)
    return [
        _Veiled(*change) if change.collection in edited else change
        for change in diff_span(after, before.end, after.end, Filters())
    ]


def _edited(before: Log, after: Log) -> set[str]:
    """The collections that are read by other rules than before."""
    old, new = before.cursors, after.cursors
    names = {
        name
        for source in old.keys() & new.keys()
        for name, reading in new[source].readings.items()
        if name not in old[source].readings or old[source].readings[name].fingerprint != reading.fingerprint
    }
    handled = {name for name, settings in after.collections().items() if settings.writer == "handler"}
    return names | handled if HANDLER_READING in names else names


def problems_between(before: Log, after: Log) -> tuple[list[Problem], list[Problem], list[Problem]]:
    """The new ones, the mended ones, and those that stay."""
    old, now = (
        {key: opening.problem for key, opening in head_ledger(log).findings()[0].items()}
        for log in (before, after)
    )
    # A problem keeps its first revision until it gets worse.
    new = {key for key in now if key not in old or old[key].revision != now[key].revision}
    return (
        sorted((now[key] for key in new), key=_reading_order),
        sorted((old[key] for key in old.keys() - now.keys()), key=_reading_order),
        sorted((now[key] for key in now.keys() - new), key=_reading_order),
    )


def _reading_order(problem: Problem) -> tuple[str, str, str, int, str]:
    return problem.severity, problem.source, problem.file, problem.line or 0, problem.key


def newly_dangling(before: Log, after: Log, unknown: set[str]) -> list[Reference]:
    """`unknown` are the collections that may have entities which neither log has."""
    found = dangling_references(after) if after.runs > before.runs else []
    known = set(dangling_references(before) if found else ())
    new = sorted({each for each in found if each not in known and each.target not in unknown})
    entities = last_versions(after, {each[:2] for each in new}, after.end)
    return [Reference(each, entities[each[:2]].owner, entities[each[:2]].file) for each in new]
