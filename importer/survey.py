"""What an import finds out before it plans: where the database stands, and whether the log can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ..shared.errors import UsageError
from ..shared.format.model import Point
from ..shared.log.chain import Log
from ..shared.log.signing import TrustedKeys, require_trusted
from ..shared.progress import Progress
from ..shared.state.points import PointResolver
from ..shared.state.restore import open_checkpoint
from .bookkeeping.baseline import (
    Baseline,
    Lineage,
    refuse_lagging_copy,
    require_head_digest,
    require_same_log,
)
from .bookkeeping.inventory import Inventory, take_inventory
from .bookkeeping.position import Pin, Position
from .migrations import SavedPosition, open_baseline, read_positions
from .pins.choosing import are_same_pins, wanted_pins
from .stores.base import Store


class ImportOptions(Struct, frozen=True, kw_only=True):
    """The arguments of `import_changelogs` that steer an import, once they are checked."""

    until: str | int | None
    dry_run: bool
    allow_removals: bool
    adopt: bool
    reconcile: bool
    replace_log: str | None
    pin: Sequence[str]
    unpin: Sequence[str]
    batch_size: int
    lease_seconds: float
    trust: TrustedKeys | None
    progress: Progress


class Survey(NamedTuple):
    """The state of a database, compared with where an import is to take it."""

    # Its position already has the collections' present fingerprints.
    baseline: Baseline
    # The positions of the other logs that feed the database.
    other_logs: list[Position]
    # The point and the pins that the import is to end with.
    target: Point
    pins: list[Pin]
    # How many documents each collection lacks, if its count is off. Below 0, it has too many.
    missing: dict[str, int]
    # Whether the database is known to hold the target, and the user hasn't asked for a comparison.
    is_at_target: bool
    # Whether the saved position needs writing again even if there is nothing to import: a collection's
    # fingerprint has changed, or the journal of imported ids has yet to be written.
    is_outdated: bool


class Surveyor:
    """Surveys one database for one import. That is done once without the lease, and again under it."""

    def __init__(self, store: Store, log: Log, options: ImportOptions) -> None:
        self._store = store
        self._options = options
        self._use_log(log)

    def _use_log(self, log: Log) -> None:
        """Check the log's signature, and find the import's target in it."""
        require_trusted(log, self._options.trust)
        self.log = log
        self.points = PointResolver(log)
        self._target = self.points.resolve(self._options.until)

    def survey(self) -> Survey:
        """Read the positions, verify every file that the import may need, and look for lost documents."""
        options = self._options
        name = self.log.changelog(self.log.runs).header.log
        positions = read_positions(self._store)
        saved = positions.pop(name, None) or SavedPosition(Position(name))
        # Another importer may have seen files that are newer than our listing.
        if saved.position.run > self.log.runs:
            self._use_log(self.log.reopen())
        pins = wanted_pins(self.points, self.log, saved.position, options.pin, options.unpin)
        baseline = open_baseline(self._store, self.log, saved)
        inventory = self._verify(baseline, pins)

        position = baseline.position.with_data(expected_counts=inventory.expected_counts)
        is_there = position.point == self._target and are_same_pins(pins, position.pins)
        # A position is `interrupted` if an import is under way or was cut short, or a write is in doubt.
        needs_comparison = position.interrupted or inventory.missing or options.reconcile
        lacks_journal = position.run > 0 and not baseline.ownership.imported_ids.is_recorded
        return Survey(
            baseline._replace(position=position),
            [other.position for other in positions.values()],
            self._target,
            pins,
            inventory.missing,
            is_at_target=is_there and not needs_comparison and baseline.lineage is not Lineage.FOREIGN,
            is_outdated=position != baseline.position or lacks_journal,
        )

    def _verify(self, baseline: Baseline, pins: list[Pin]) -> Inventory:
        """Raise an error unless the import may go from the position to the target. Return the inventory."""
        log, position = self.log, baseline.position
        if baseline.lineage is Lineage.BEFORE_REWRITE:
            log.verify(first_run_to_read(log, 0, self._target))
            # This asks whether a source that isn't pinned stands at a revision after the target.
            if baseline.is_beyond(self._target, self.points.revisions, {pin.source for pin in pins}):
                self._require_reconcile_to_go_back(position)
        elif baseline.lineage is Lineage.FOREIGN and self._may_switch_logs(baseline):
            log.verify(first_run_to_read(log, 0, self._target))
        else:
            # This raises for a position from another log, so only a new one or one on this chain goes on.
            require_same_log(baseline)
            log.verify(first_run_to_read(log, position.run, self._target))
            if self._target < position.point:
                self._require_reconcile_to_go_back(position)
            return take_inventory(self._store, position, baseline.ownership)
        # The position is no point of this log. Every document will be compared, so none needs counting.
        return Inventory({}, {})

    def _may_switch_logs(self, baseline: Baseline) -> bool:
        """Whether --replace-log has approved a switch to this log, now or in an unfinished import.

        Raise an error if the option's value is not the head's digest, or if the log is merely a copy of the
        database's own that lacks the newest changelogs.
        """
        if baseline.unfinished and baseline.unfinished.replace_log:
            return True
        if self._options.replace_log:
            refuse_lagging_copy(baseline)
            require_head_digest(self.log, self._options.replace_log)
        return bool(self._options.replace_log)

    def _require_reconcile_to_go_back(self, position: Position) -> None:
        if not self._options.reconcile:
            raise UsageError(
                f"{self._store.label} is already past `{self._options.until}`, at run {position.run}. "
                "To take it back there, add --reconcile."
            )


def first_run_to_read(log: Log, imported_run: int, target: Point) -> int:
    """Return the first changelog that an import up to `target` needs, if the database has `imported_run`.

    An import of the whole log skips the runs that the checkpoint covers, since the head vouches for that.
    """
    if imported_run >= log.first:
        return imported_run + 1
    checkpoint = open_checkpoint(log, target)
    return checkpoint.point.run + 1 if checkpoint else log.first
