"""Each problem's life in the log: when it opened, what it holds, and when it was mended."""

from dataclasses import dataclass
from typing import Any

import msgspec

from ..format.model import Problem, RevisionHead, is_held
from ..log.chain import Log


@dataclass
class ProblemHistory:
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


def problem_histories(log: Log, *, closed_too: bool = False) -> list[ProblemHistory]:
    """In the order in which they opened."""
    everything: list[ProblemHistory] = []
    still_open: dict[str, ProblemHistory] = {}
    held: set[tuple[str, str]] = set()
    for section in log.sections():
        findings = section.findings()
        for key in findings.resolved:
            if history := still_open.pop(key, None):
                history.closed = section.revision
        for problem in findings.problems:
            if problem.key in still_open:
                still_open[problem.key].problem = problem
            else:
                recorded = section.changelog.header.created
                everything.append(
                    history := ProblemHistory(problem, section.revision, section.point.run, recorded, [])
                )
                still_open[problem.key] = history
        for note in findings.claims:
            (held.add if is_held(note.claims) else held.discard)((note.collection, note.id))
    for history in still_open.values():
        history.held = [name for name in history.problem.ids if (history.problem.collection, name) in held]
    return everything if closed_too else list(still_open.values())
