"""One import: verify, lease, plan, guard, note the intent, write, record the position."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec import structs

from ..shared.errors import UsageError
from ..shared.log.address import Address
from ..shared.log.chain import Log
from ..shared.log.points import Points
from ..shared.memory import relaxed_collector
from ..shared.progress import Progress, no_progress
from ..shared.records.settings import history_name, stored_names
from ..shared.text import timestamp
from ..shared.version import VERSION
from .limits import LEASE_SECONDS, MAX_BATCH_BYTES, MAX_BATCH_WRITES, MAX_LEASE_SECONDS
from .planning import standing
from .planning.documents import HISTORY_INDEX, REVISIONS_INDEX
from .planning.guards import GuardError, refusals
from .planning.plan import Plan
from .result import ImportResult
from .stores.base import REVISIONS, Audit, Batch, Intent, Position, Store, Write, Writer
from .stores.connect import DEFAULT_DATABASE, open_store


@dataclass(frozen=True)
class _Options:
    dry_run: bool
    allow_removals: bool
    adopt: bool
    reconcile: bool
    replace_log: bool
    batch_size: int
    lease_seconds: float
    progress: Progress


def import_changelogs(
    changelogs: Address | Log = "changelogs",
    db: str = DEFAULT_DATABASE,
    *,
    until: str | int | None = None,
    dry_run: bool = False,
    allow_removals: bool = False,
    adopt: bool = False,
    reconcile: bool = False,
    replace_log: str | None = None,
    batch_size: int = MAX_BATCH_WRITES,
    lease_seconds: float = LEASE_SECONDS,
    name: str | None = None,
    progress: Progress = no_progress,
) -> ImportResult:
    """Bring the database to the head of the log, or to the POINT `until`.

    `name` matters only while the folder is empty: it tells a log that hasn't begun from one that is lost.
    """
    if not 0 < batch_size <= MAX_BATCH_WRITES or not 1 <= lease_seconds <= MAX_LEASE_SECONDS:
        raise UsageError(
            f"The batch size goes from 1 to {MAX_BATCH_WRITES:,}, and a lease from 1 to "
            f"{MAX_LEASE_SECONDS:,} seconds."
        )
    options = _Options(
        dry_run, allow_removals, adopt, reconcile, bool(replace_log), batch_size, lease_seconds, progress
    )
    log = Log.of(changelogs, missing_ok=True)
    with relaxed_collector(), open_store(db) as store:
        if log.head is None:
            standing.require_nothing_imported(log, store.positions(), name, store.label)
            nowhere = Position(name or "default")
            return ImportResult(store.label, nowhere, nowhere, notes=[f"{log} has no changelog yet."])
        if replace_log:
            standing.check_first_digest(log, replace_log)
        return _Import(store, log, until, options).run()


class _Import:
    def __init__(self, store: Store, log: Log, until: str | int | None, options: _Options) -> None:
        self._store = store
        self._options = options
        self._until = until
        self._started = timestamp(), time.monotonic()
        self._use(log)

    def _use(self, log: Log) -> None:
        self._log = log
        self._name = log.changelog(log.runs).header.log
        self._target = Points(log).resolve(self._until)

    def run(self) -> ImportResult:
        position, others = self._survey()
        if self._is_done(position):
            return self._result(position, position)
        if self._options.dry_run:
            return self._import(None, position, others)
        with self._store.lease(self._name, self._options.lease_seconds) as writer:
            result = self._import(writer, *self._survey())
            # A doubt that came up meanwhile is settled now, so that success means what it says.
            if not result.idle and self._store.positions()[self._name].interrupted:
                repair = self._import(writer, *self._survey())
                result.position = repair.position
                result.notes.append(
                    "The writes were in doubt, so they were compared again; "
                    f"{repair.written + repair.removed:,} needed repair."
                )
            return result

    def _survey(self) -> tuple[Position, list[Position]]:
        """Read the positions, and verify every file that the import could depend on."""
        positions = self._store.positions()
        position = positions.pop(self._name, Position(self._name))
        if position.run > self._log.runs:  # Another importer may have seen files that came after our listing.
            self._use(self._log.listed_again())
        if self._replaces(position):
            self._log.verify()
        else:
            standing.require_same_log(self._log, position, self._store.label)
            self._log.verify(position.run + 1)
            if self._target < position.point and not self._options.reconcile:
                raise UsageError(
                    f"{self._store.label} is already past `{self._until}`, at run {position.run}. "
                    "To take it back there, add --reconcile."
                )
        return position, list(positions.values())

    def _replaces(self, position: Position) -> bool:
        earlier = standing.own_intent(self._log, position)
        asked = self._options.replace_log or bool(earlier and earlier.replace_log)
        return asked and not standing.was_built_from(self._log, position)

    def _is_done(self, position: Position) -> bool:
        return position.point == self._target and not (
            position.interrupted or self._options.reconcile or self._replaces(position)
        )

    def _import(self, writer: Writer | None, position: Position, others: list[Position]) -> ImportResult:
        options = self._options
        if self._is_done(position):
            return self._result(position, position)
        log, target, replaces = self._log, self._target, self._replaces(position)
        options.progress("planning", 0, 1)
        # Taken before the files are read, so that a later edit shows.
        seal = log.seal(target.run)
        plan = Plan(self._store, log, position, target, reconcile=options.reconcile or replaces)
        intent = self._intent(position, plan)
        # A switch of logs can't be measured against either log, so its approval carries over whole.
        approval = intent if replaces else options
        if found := refusals(plan, others, allow_removals=approval.allow_removals, adopt=approval.adopt):
            raise GuardError(found)
        end = structs.replace(
            position,
            run=intent.run,
            revision=intent.revision,
            digest=intent.digest,
            seal=seal,
            collections=plan.collections,
            intent=None,
            doubts_settled=position.doubts,
        )
        result = self._result(position, end)
        result.reconciled, result.collections = plan.reconcile, plan.counts()
        if writer is None:
            result.history_rows = sum(row.collection != REVISIONS for row in plan.rows())
            return result
        writer.save_position(structs.replace(position, intent=intent))
        self._write(writer, plan, result)
        result.position = structs.replace(end, finished=timestamp())
        writer.save_position(result.position, self._audit(result))
        return result

    def _intent(self, position: Position, plan: Plan) -> Intent:
        earlier, (run, revision) = standing.own_intent(self._log, position), self._target
        return Intent(
            run=run,
            revision=revision,
            digest=self._log.changelog(run).digest if run else "",
            collections=plan.stored,
            allow_removals=self._options.allow_removals or bool(earlier and earlier.allow_removals),
            adopt=self._options.adopt or bool(earlier and earlier.adopt),
            replace_log=self._replaces(position),
        )

    def _write(self, writer: Writer, plan: Plan, result: ImportResult) -> None:
        """An old index could reject a new document, and a new one is quicker to build afterwards."""
        indexes: dict[str, list[list[str]]] = {name: [] for name in plan.stored}
        for name, settings in plan.collections.items():
            indexes[name] = settings.indexes
            if settings.history:
                indexes[history_name(name)] = [HISTORY_INDEX]
        for name, wanted in indexes.items():
            writer.drop_indexes(name, wanted)
        writer.write([*stored_names(plan.collections), REVISIONS], self._all_batches(plan, result))
        for name, wanted in (indexes | {REVISIONS: [REVISIONS_INDEX]}).items():
            for fields in wanted:
                if reason := writer.create_index(name, fields):
                    result.notes.append(
                        f"The index on {', '.join(fields)} of `{name}` was not built: {reason}."
                    )

    def _all_batches(self, plan: Plan, result: ImportResult) -> Iterator[Batch]:
        """Entities have batches to themselves, so that rows can't split a small import in two."""
        done = 0
        for batch in self._batches(plan.writes):
            yield batch
            done += len(batch)
            self._options.progress("writing", done, len(plan.writes))
        for batch in self._batches(plan.rows()):
            result.history_rows += sum(write.collection != REVISIONS for write, _ in batch)
            yield batch

    def _batches(self, writes: Iterable[Write]) -> Iterator[Batch]:
        encode, most = self._store.encode, self._options.batch_size
        batch: Batch = []
        size = 0
        for write in writes:
            data = b"" if write.mode == "remove" else encode(write)
            size += len(data)
            if batch and (size > MAX_BATCH_BYTES or len(batch) == most):
                yield batch
                batch, size = [], len(data)
            batch.append((write, data))
        if batch:
            yield batch

    def _result(self, start: Position, end: Position) -> ImportResult:
        pending = standing.pending_runs(self._log, end.point)
        inside_run = pending > self._log.runs - end.run
        return ImportResult(self._store.label, start, end, pending, self._options.dry_run, inside_run)

    def _audit(self, result: ImportResult) -> Audit:
        started, clock = self._started
        return Audit(
            log=self._name,
            started=started,
            seconds=round(time.monotonic() - clock, 3),
            version=VERSION,
            start=result.start.as_json(),
            end=result.position.as_json(),
            reconciled=result.reconciled,
            written=result.written,
            removed=result.removed,
        )
