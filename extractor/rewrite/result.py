"""What replacing the past did, or would do."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...shared.errors import FINDINGS_EXIT_CODE
from ...shared.format.model import Counts


@dataclass
class Extent:
    runs: int
    revisions: int
    changes: int


@dataclass
class RewriteResult:
    before: Extent
    after: Extent
    dry_run: bool
    # None if there was nothing to do, and in a dry run.
    changelog: Path | str | None = None
    # Whether the log needed no change.
    idle: bool = False
    # Collection -> how its entities at the head differ from before, which is what an import then writes.
    collections: dict[str, Counts] = field(default_factory=dict[str, Counts])
    # The superseded files that were deleted.
    deleted: int = 0
    notes: list[str] = field(default_factory=list[str])
    # What wasn't achieved, or needs a look.
    findings: list[str] = field(default_factory=list[str])

    @property
    def exit_code(self) -> int:
        return FINDINGS_EXIT_CODE if self.findings else 0

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"changelog": self.changelog and Path(self.changelog).name}


# Is shown what would happen, and raises to prevent it.
Confirm = Callable[[RewriteResult], None]
