"""Each problem's life in the log: when it opened, what it holds, and when it was mended."""

from dataclasses import dataclass
from typing import Any

import msgspec

from ..format.model import Problem, RevisionHead
from ..log.chain import Log


@dataclass
class Case:
    problem: Problem
    opened: RevisionHead
    run: int
    # When the run that recorded it was made: from then on the database kept the held values.
    recorded: str
    # The ids that it still holds.
    held: list[str]
    closed: RevisionHead | None = None

    def as_json(self) -> dict[str, Any]:
        fields = {name: value or None for name, value in msgspec.structs.asdict(self.problem).items()}
        return fields | {
            "ids": self.problem.ids,
            "held": self.held,
            "run": self.run,
            "commit": self.opened.commit,
            "since": self.opened.date,
            "recorded": self.recorded,
            "open": self.closed is None,
            "resolved": self.closed and {"revision": self.closed.revision, "date": self.closed.date},
        }


def cases(log: Log, *, closed_too: bool = False) -> list[Case]:
    """In the order in which they opened."""
    everything: list[Case] = []
    still_open: dict[str, Case] = {}
    held: set[tuple[str, str]] = set()
    for section in log.sections():
        findings = section.findings()
        for key in findings.resolved:
            if case := still_open.pop(key, None):
                case.closed = section.revision
        for problem in findings.problems:
            if problem.key in still_open:
                still_open[problem.key].problem = problem
            else:
                recorded = section.changelog.header.created
                everything.append(case := Case(problem, section.revision, section.point.run, recorded, []))
                still_open[problem.key] = case
        for note in findings.claims:
            is_held = note.claims and all(claim.hold for claim in note.claims)
            (held.add if is_held else held.discard)((note.collection, note.id))
    for case in still_open.values():
        case.held = [name for name in case.problem.ids if (case.problem.collection, name) in held]
    return everything if closed_too else list(still_open.values())
