"""The result that `rebuild`, `redact` and `compact` return."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...shared.errors import FINDINGS_EXIT_CODE
from ...shared.format.model import OPS, Counts, Op, classify_change
from ...shared.log.chain import Log
from ...shared.state.restore import fold_at
from ..state.entities import State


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


def count_entity_changes(old_log: Log, state: State) -> dict[str, Counts]:
    """Count, by collection, the operations that would turn the old log's entities into the state's."""
    # Unchanged entities are counted under None.
    counters = defaultdict[str, Counter[Op | None]](Counter)
    for old in fold_at(old_log).live_changes():
        new = state.entities(old.collection).get(old.id)
        op = classify_change(old.doc, new and new.doc, moved=new is not None and new.place != old.place)
        counters[old.collection][op] += 1
    for name in state.settings:
        survivors = counters[name].total() - counters[name]["remove"]
        counters[name]["insert"] = state.entity_count(name) - survivors
    counts: dict[str, Counts] = {name: {op: counter[op] for op in OPS} for name, counter in counters.items()}
    return {name: by_op for name, by_op in counts.items() if any(by_op.values())}
