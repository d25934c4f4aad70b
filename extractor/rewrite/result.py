"""The result that `rebuild`, `redact` and `compact` return."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...shared.errors import FINDINGS_EXIT_CODE
from ...shared.format.model import Counts


@dataclass
class LogSize:
    """How many runs, revisions and changes a log holds."""

    runs: int
    revisions: int
    changes: int


@dataclass
class RewriteResult:
    """What a rewrite of the log did, or what it would do in a dry run."""

    before: LogSize
    after: LogSize
    dry_run: bool
    # Where the new base is. None if there was nothing to do, and in a dry run.
    changelog: Path | str | None = None
    # Whether the log needed no change.
    idle: bool = False
    # For each collection, how its newest entities differ from before, which is what an import then writes.
    collections: dict[str, Counts] = field(default_factory=dict[str, Counts])
    # The number of superseded files that were deleted.
    deleted: int = 0
    notes: list[str] = field(default_factory=list[str])
    # Messages on what wasn't achieved or needs a look. Any finding makes the exit code nonzero.
    findings: list[str] = field(default_factory=list[str])

    @property
    def exit_code(self) -> int:
        return FINDINGS_EXIT_CODE if self.findings else 0

    def as_json(self) -> dict[str, Any]:
        """Return the fields for `--json`, with only the file name of the changelog."""
        return asdict(self) | {"changelog": self.changelog and Path(self.changelog).name}


# A callback that is shown the result before the base is published, and raises to prevent that.
Confirm = Callable[[RewriteResult], None]
