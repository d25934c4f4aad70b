"""What an extractor run did."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ...shared.errors import FINDINGS_EXIT_CODE, RefusedError, TagledgerError
from ...shared.format.model import OPS, Problem, Severity, Trailer
from ...shared.text import counted

COUNTS = ("revisions", "processed", *OPS, "problems")


@dataclass
class ExtractResult:
    # None if there was nothing to record, and in a dry run. In a bucket, it is a URL.
    changelog: Path | str | None = None
    dry_run: bool = False
    # The revisions read. A commit that changed nothing counts here, though the log leaves it out.
    revisions: int = 0
    # Collection -> each of COUNTS. `processed` is the number of records read.
    collections: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    entities: dict[str, int] = field(default_factory=dict[str, int])
    held: dict[str, int] = field(default_factory=dict[str, int])
    open: dict[Severity, int] = field(default_factory=dict[Severity, int])
    # The first of the open problems, errors before warnings.
    first_open: list[Problem] = field(default_factory=list[Problem])
    # Problem's key -> what the log may not hold of it, such as an exception's text.
    details: dict[str, str] = field(default_factory=dict[str, str], repr=False)
    # Errors that this run recorded and left open.
    new_errors: int = 0
    failures: dict[str, TagledgerError] = field(default_factory=dict[str, TagledgerError])
    notes: list[str] = field(default_factory=list[str])

    def describe_state(self, trailer: Trailer) -> None:
        self.entities, self.held = trailer.entities, trailer.held
        self.open, self.first_open = trailer.open, trailer.first_open

    def in_full(self, problem: Problem) -> str:
        """For the run's own terminal alone."""
        detail = self.details.get(problem.key)
        return f"{problem} [{detail}]" if detail else str(problem)

    def refuse_errors(self) -> None:
        if errors := self.open.get("error"):
            listed = [self.in_full(problem) for problem in self.first_open if problem.severity == "error"]
            raise RefusedError(
                f"--strict: {counted(errors, 'open error')}, so nothing was published. "
                "Mend the files, or run without --strict to publish the rest.",
                listed[:5],
            )

    def total(self, count: str) -> int:
        return (
            self.revisions
            if count == "revisions"
            else sum(counts[count] for counts in self.collections.values())
        )

    @property
    def exit_code(self) -> int:
        """With several failed sources, one that a retry could mend decides."""
        codes = [error.exit_code for error in self.failures.values()]
        return min(codes) if codes else FINDINGS_EXIT_CODE if self.new_errors else 0

    def as_json(self) -> dict[str, Any]:
        return {
            "changelog": Path(self.changelog).name if self.changelog else None,
            "dry_run": self.dry_run,
            **{count: self.total(count) for count in COUNTS},
            "collections": {
                name: {count: self.collections[name][count] for count in COUNTS}
                | {"entities": self.entities.get(name, 0), "held": self.held.get(name, 0)}
                for name in sorted({*self.collections, *self.entities} - {""})
            },
            "open_errors": self.open.get("error", 0),
            "open_warnings": self.open.get("warning", 0),
            "open_problems": msgspec.to_builtins(self.first_open),
            "failed": {source: str(error) for source, error in self.failures.items()},
            "notes": self.notes,
        }
