"""The result that an import returns."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from .bookkeeping.position import Position


@dataclass
class ImportResult:
    """What an import did, or in a dry run what it would do."""

    # The URL without credentials.
    database: str
    # Where the database stood before.
    start: Position
    # Where the import ended, or in a dry run where it would end.
    position: Position
    # The number of the log's runs that lie after `position`, wholly or in part.
    pending_runs: int = 0
    dry_run: bool = False
    # Whether `until` stopped it before the end of a run.
    inside_run: bool = False
    # Why the import compared every document with the log, or None if it wrote only the pending changes.
    reconcile_reason: str | None = None
    # For each collection, its number of writes by mode.
    collections: dict[str, Counter[str]] = field(default_factory=dict[str, Counter[str]])
    history_rows: int = 0
    notes: list[str] = field(default_factory=list[str])

    @property
    def reconciled(self) -> bool:
        return self.reconcile_reason is not None

    @property
    def idle(self) -> bool:
        """Whether the import had nothing to do."""
        return self.position == self.start and not self.reconciled

    @property
    def written(self) -> int:
        return sum(counts.total() for counts in self.collections.values()) - self.removed

    @property
    def removed(self) -> int:
        return sum(counts["remove"] for counts in self.collections.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "database": self.database,
            "position": self.position.as_json(),
            "previous_position": self.start.as_json(),
            "pending_runs": self.pending_runs,
            "pins": [pin.as_json() for pin in self.position.pins],
            "dry_run": self.dry_run,
            "reconciled": self.reconciled,
            "reconcile_reason": self.reconcile_reason,
            "written": self.written,
            "removed": self.removed,
            "history_rows": self.history_rows,
            "collections": {
                name: {"written": counts.total() - counts["remove"], "removed": counts["remove"]}
                for name, counts in self.collections.items()
            },
            "notes": self.notes,
        }
