"""The steps of one import: verify the log, take the lease, plan, ask the guards, write, save the position."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct, structs

from ..shared.errors import OperationError, UsageError
from ..shared.failpoints import failpoint
from ..shared.format.model import START
from ..shared.format.redacting import count_erasures
from ..shared.log.address import Address
from ..shared.log.chain import Log
from ..shared.log.signing import TrustedKeys, require_trusted
from ..shared.log.storage import StrPath
from ..shared.memory import reduce_gc_frequency
from ..shared.progress import Progress, no_progress
from ..shared.state.points import PointResolver
from ..shared.state.restore import open_checkpoint
from ..shared.state.summarising import truncate_errors
from ..shared.text import format_list, timestamp
from ..shared.version import VERSION
from . import migrations
from .bookkeeping.baseline import (
    Baseline,
    Lineage,
    audit_digests,
    pending_runs,
    refuse_lagging_copy,
    require_head_digest,
    require_nothing_imported,
    require_same_log,
)
from .bookkeeping.imported_ids import IdUpdate, ImportedIds, empty_id_groups
from .bookkeeping.inventory import (
    Inventory,
    counts_after_import,
    describe_losses,
    expected_documents,
    take_inventory,
)
from .bookkeeping.ownership import Ownership
from .bookkeeping.position import Audit, ExpectedCount, Intent, Pin, Position, Recovery, RedactionProgress
from .limits import LEASE_SECONDS, MAX_BATCH_WRITES, MAX_LEASE_SECONDS
from .pins.choosing import are_same_pins, wanted_pins
from .planning import guards
from .planning.plan import Plan, is_prefix_of_log, make_plan
from .result import ImportResult
from .stores.base import IMPORTED_IDS, REVISIONS, Store, Writer
from .stores.connect import DEFAULT_DATABASE, open_store
from .stores.writes import Write, in_batches
from .writing import write_plan


class _Options(Struct, frozen=True, kw_only=True):
    """The arguments of `import_changelogs` that steer the import, once they are checked."""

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
    pin: Sequence[str] = (),
    unpin: Sequence[str] = (),
    batch_size: int = MAX_BATCH_WRITES,
    lease_seconds: float = LEASE_SECONDS,
    name: str | None = None,
    trust: StrPath | TrustedKeys | None = None,
    progress: Progress = no_progress,
) -> ImportResult:
    """Bring the database to the head of the log, or to the point `until`.

    `pin` holds each `SOURCE@TAG` there, in later imports too, until `unpin` names the source.
    `name` matters only while the folder is empty: it tells a log that hasn't begun from one that is lost.
    """
    if not 0 < batch_size <= MAX_BATCH_WRITES or not 1 <= lease_seconds <= MAX_LEASE_SECONDS:
        raise UsageError(
            f"The batch size goes from 1 to {MAX_BATCH_WRITES:,}, and a lease from 1 to "
            f"{MAX_LEASE_SECONDS:,} seconds."
        )
    options = _Options(
        until=until,
        dry_run=dry_run,
        allow_removals=allow_removals,
        adopt=adopt,
        reconcile=reconcile,
        replace_log=replace_log,
        pin=[pin] if isinstance(pin, str) else pin,
        unpin=[unpin] if isinstance(unpin, str) else unpin,
        batch_size=batch_size,
        lease_seconds=lease_seconds,
        trust=TrustedKeys.of(trust),
        progress=progress,
    )
    log = Log.of(changelogs, missing_ok=True)
    with reduce_gc_frequency(), open_store(db) as store:
        if log.head is None:
            positions = [saved.position for saved in migrations.read_positions(store).values()]
            require_nothing_imported(log, positions, name, store.label)
            start = Position(name or "default")
            return ImportResult(store.label, start, start, notes=[f"{log} has no changelog yet."])
        return _Import(store, log, options).run()


class _Survey(NamedTuple):
    """What an import finds in the database before it plans."""

    # Its position already has the inventory's fresh fingerprints.
    baseline: Baseline
    # The positions of the other logs that feed the database.
    other_logs: list[Position]
    # The pins that the import is to end with.
    pins: list[Pin]
    # How many documents each collection has lost, as in `Inventory`.
    missing: dict[str, int]
    # Whether the saved position needs writing again even if there is nothing to import.
    is_outdated: bool


class _Import:
    """One call of `import_changelogs`, on a log that has at least one changelog."""

    def __init__(self, store: Store, log: Log, options: _Options) -> None:
        self._store = store
        self._options = options
        self._started_at = timestamp()
        self._started_clock = time.monotonic()
        self._use_log(log)

    def _use_log(self, log: Log) -> None:
        """Check the log's signature, and find the import's target in it."""
        require_trusted(log, self._options.trust)
        self._log = log
        self._name = log.changelog(log.runs).header.log
        self._points = PointResolver(log)
        self._target = self._points.resolve(self._options.until)

    def run(self) -> ImportResult:
        result = self._catch_up()
        if not self._options.dry_run and result.position.has_pending_redactions(self._log.redactions):
            self._scrub()
        return result

    def _catch_up(self) -> ImportResult:
        """Bring the database to the target. An import with nothing to do takes no lease."""
        survey = self._survey()
        position = survey.baseline.position
        if self._is_at_target(survey) and (self._options.dry_run or not survey.is_outdated):
            return self._result(position, position)
        if self._options.dry_run:
            plan, _, result = self._plan(survey)
            result.history_rows = sum(row.collection != REVISIONS for row in plan.rows())
            return result
        migrations.prepare_for_import(self._store)
        failpoint("import.before-lease")
        with self._store.lease(self._name, self._options.lease_seconds) as writer:
            result = self._import(writer)
            # Writes that became uncertain meanwhile are checked now, so that success means what it says.
            if not result.idle and self._needs_repair():
                repair = self._import(writer)
                result.position = repair.position
                result.notes.append(
                    "The writes were in doubt, so they were compared again; "
                    f"{repair.written + repair.removed:,} needed repair."
                )
                if self._needs_repair():
                    raise OperationError(
                        f"{self._store.label} lost writes or left them unanswered twice in one import. Check "
                        "the server, and whatever else deletes from our collections; then retry."
                    )
            return result

    def _needs_repair(self) -> bool:
        """Whether the import that has just ended left writes unconfirmed, or a collection's count off."""
        position = migrations.read_positions(self._store)[self._name].position
        counts = position.data.expected_counts.values()
        return position.interrupted or any(count.fingerprint is None for count in counts)

    def _scrub(self) -> None:
        """Clear redacted data from the database's free space.

        That is noted in the position only afterwards, so that the next import does it if this one is killed.
        """
        failpoint("import.before-scrub")
        self._store.scrub()
        failpoint("import.after-scrub")
        with self._store.lease(self._name, self._options.lease_seconds) as writer:
            position = migrations.read_positions(self._store)[self._name].position
            progress = RedactionProgress(position.redactions.applied, scrubbed=len(self._log.redactions))
            writer.save_position(migrations.position_document(structs.replace(position, redactions=progress)))

    def _survey(self) -> _Survey:
        """Read the positions, verify every file that the import may need, and look for lost documents."""
        options = self._options
        positions = migrations.read_positions(self._store)
        saved = positions.pop(self._name, None) or migrations.SavedPosition(Position(self._name))
        other_logs = [other.position for other in positions.values()]
        if (
            saved.position.run > self._log.runs
        ):  # Another importer may have seen files newer than our listing.
            self._use_log(self._log.reopen())
        pins = wanted_pins(self._points, self._log, saved.position, options.pin, options.unpin)
        baseline = migrations.open_baseline(self._store, self._log, saved)
        position = baseline.position

        if baseline.lineage is Lineage.BEFORE_REWRITE or self._may_switch_logs(baseline):
            # The position is no point of this log, so the whole log is needed, and its counts say nothing.
            self._log.verify(self._first_run_to_read(after_run=0))
            pinned = {pin.source for pin in pins}
            is_rewritten = baseline.lineage is Lineage.BEFORE_REWRITE
            if is_rewritten and baseline.is_beyond(self._target, self._points.revisions, pinned):
                self._require_reconcile_to_go_back(position)
            inventory = Inventory({}, {})
        else:
            require_same_log(baseline)
            self._log.verify(self._first_run_to_read(position.run))
            if self._target < position.point:
                self._require_reconcile_to_go_back(position)
            inventory = take_inventory(self._store, position, baseline.ownership)

        checked = position.with_data(expected_counts=inventory.expected_counts)
        lacks_journal = position.run > 0 and not baseline.ownership.imported_ids.is_recorded
        is_outdated = checked != position or lacks_journal
        return _Survey(baseline._replace(position=checked), other_logs, pins, inventory.missing, is_outdated)

    def _may_switch_logs(self, baseline: Baseline) -> bool:
        """Whether the database is another log's, and --replace-log has approved a switch, now or earlier."""
        if baseline.lineage is not Lineage.FOREIGN:
            return False
        if baseline.unfinished and baseline.unfinished.replace_log:
            return True
        if not self._options.replace_log:
            return False
        refuse_lagging_copy(baseline)
        require_head_digest(self._log, self._options.replace_log)
        return True

    def _require_reconcile_to_go_back(self, position: Position) -> None:
        if not self._options.reconcile:
            raise UsageError(
                f"{self._store.label} is already past `{self._options.until}`, at run {position.run}. "
                "To take it back there, add --reconcile."
            )

    def _first_run_to_read(self, after_run: int) -> int:
        """Return the first changelog that an import needs for a database that stands at `after_run`.

        An import of the whole log skips the runs that the checkpoint covers, since the head vouches for that.
        """
        if after_run >= self._log.first:
            return after_run + 1
        checkpoint = open_checkpoint(self._log, self._target)
        return checkpoint.point.run + 1 if checkpoint else self._log.first

    def _is_at_target(self, survey: _Survey) -> bool:
        """Whether the database is known to hold the target, and the user hasn't asked for a comparison."""
        position = survey.baseline.position
        if position.interrupted or survey.missing or self._options.reconcile:
            return False
        is_same_log = survey.baseline.lineage is not Lineage.FOREIGN
        return is_same_log and position.point == self._target and are_same_pins(survey.pins, position.pins)

    def _import(self, writer: Writer) -> ImportResult:
        """Survey the database again, now under the lease, and then plan and write whatever is left to do."""
        survey = self._survey()
        if self._is_at_target(survey):
            if survey.is_outdated:
                self._refresh_position(writer, survey.baseline)
            return self._result(survey.baseline.position, survey.baseline.position)
        plan, intent, result = self._plan(survey)
        ids = plan.baseline.ownership.imported_ids
        id_update = ids.plan_update(plan.added_ids, plan.removed_ids, is_complete=plan.lists_all_ids)
        expected = expected_documents(plan.target.summary, plan.target.collections)

        self._write_id_pages(writer, id_update.writes_before)
        failpoint("import.before-intent")
        writer.save_position(migrations.position_document(_during_import(plan, intent, id_update, result)))
        write_plan(writer, plan, result, self._options.batch_size, self._options.progress)
        position = self._finish_bookkeeping(writer, result.position, ids, id_update, expected)
        position = position.with_data(change_counters=_raised_counters(plan, result.collections))
        result.position = structs.replace(position, finished=timestamp())
        failpoint("import.before-position")
        writer.save_position(migrations.position_document(result.position), self._audit(plan, result))
        return result

    def _refresh_position(self, writer: Writer, baseline: Baseline) -> None:
        """Save fresh fingerprints, which spare the next import a count, and the journal if it is missing."""
        position, ids = baseline.position, baseline.ownership.imported_ids
        if not ids.is_recorded:
            id_update = ids.plan_update(empty_id_groups(), empty_id_groups(), is_complete=False)
            expected = {name: count.documents for name, count in position.data.expected_counts.items()}
            self._write_id_pages(writer, id_update.writes_before)
            position = self._finish_bookkeeping(writer, position, ids, id_update, expected)
        position = position.with_data(summary=truncate_errors(position.data.summary))
        writer.save_position(migrations.position_document(position))

    def _write_id_pages(self, writer: Writer, writes: list[Write]) -> None:
        if writes:
            writer.write([IMPORTED_IDS], in_batches(writes, self._store.encode, MAX_BATCH_WRITES))

    def _finish_bookkeeping(
        self, writer: Writer, position: Position, ids: ImportedIds, update: IdUpdate, expected: dict[str, int]
    ) -> Position:
        """Complete the journal of ids, check the expected counts, and return the position with both."""
        self._write_id_pages(writer, [*update.writes_after, *ids.stale_page_removals(update)])
        position = position.with_data(id_pages=update.range_after)
        ownership = Ownership(self._store, position, ImportedIds(self._store, position))
        expected = expected | {IMPORTED_IDS: len(range(*update.range_after))}
        return position.with_data(
            expected_counts=counts_after_import(self._store, position, ownership, expected)
        )

    def _plan(self, survey: _Survey) -> tuple[Plan, Intent, ImportResult]:
        """Return the import's plan, its intent and its expected result. Raise if a guard refuses."""
        if unfit := guards.unfit_collection_refusals(self._store, self._log.collections(self._target)):
            raise guards.GuardError(unfit)
        self._options.progress("planning", 0, 1)
        failpoint("import.before-plan")
        reason = None
        if self._options.reconcile:
            reason = "it was asked for"
        elif survey.missing:
            reason = format_list(describe_losses(survey.missing))
        plan = make_plan(survey.baseline, self._target, survey.pins, reason)
        intent = self._intent(plan)
        self._ask_guards(plan, intent, survey.other_logs)

        result = self._result(survey.baseline.position, self._end_position(plan, intent))
        result.reconcile_reason = plan.reconcile_reason
        result.collections = plan.counts()
        if losses := describe_losses(survey.missing):
            result.notes.append(f"The database is compared with the whole log, since {format_list(losses)}.")
        result.notes += self._notes_on_other_sources(plan)
        result.notes += _notes_on_unlisted_fields(plan)
        return plan, intent, result

    def _intent(self, plan: Plan) -> Intent:
        """Describe the planned import, with the approvals of this call and of an unfinished import."""
        unfinished = plan.baseline.unfinished
        run, revision = self._target
        return Intent(
            run=run,
            revision=revision,
            digest=self._log.changelog(run).digest if run else "",
            collections=plan.target.stored_collections,
            allow_removals=self._options.allow_removals or bool(unfinished and unfinished.allow_removals),
            adopt=self._options.adopt or bool(unfinished and unfinished.adopt),
            replace_log=plan.baseline.lineage is Lineage.FOREIGN,
            pins=plan.target.view.pins,
        )

    def _ask_guards(self, plan: Plan, intent: Intent, other_logs: list[Position]) -> None:
        """Raise GuardError if any guard refuses the plan."""
        baseline = plan.baseline
        # Measured in the log, the impact already leaves out what an unfinished import was allowed to do.
        # Measured in the database it can't, so that import's approvals carry over whole.
        is_measured_in_log = is_prefix_of_log(baseline, intent.pins) and not intent.replace_log
        approval = self._options if is_measured_in_log else intent
        refusals = guards.plan_refusals(
            plan, other_logs, allow_removals=approval.allow_removals, adopt=approval.adopt
        )
        needing_reconcile: list[guards.Refusal] = []
        if not (self._options.reconcile or baseline.unfinished):
            needing_reconcile += guards.lost_redaction_refusals(plan)
            needing_reconcile += migrations.unidentified_document_refusals(baseline)
        refusals += needing_reconcile
        if not refusals:
            return
        if baseline.position.has_pending_redactions(self._log.redactions) and not plan.impact.switches_logs:
            way_round = ", and a --pin to the revision that the database has lets it through"
            notice = f"A redaction waits for this import{'' if needing_reconcile else way_round}."
            refusals.insert(0, guards.Refusal(notice))
        raise guards.GuardError(refusals)

    def _end_position(self, plan: Plan, intent: Intent) -> Position:
        """Return the position after the plan, except for what only the writing can tell."""
        start, target = plan.baseline.position, plan.target
        if plan.impact.switches_logs:
            scrubbed = 0
        elif plan.baseline.lineage is Lineage.NEW:  # A new database has never held what was redacted before.
            scrubbed = len(self._log.redactions)
        else:
            scrubbed = start.redactions.scrubbed
        had_doubts = start.recovery.late_inserts_possible or start.interrupted
        return structs.replace(
            start,
            run=intent.run,
            revision=intent.revision,
            digest=intent.digest,
            seal=self._log.stamps_digest(intent.run),
            pins=intent.pins,
            recovery=Recovery(
                uncertain_writes=start.recovery.uncertain_writes,
                settled_writes=start.recovery.uncertain_writes,
                late_inserts_possible=self._store.takes_late_inserts and had_doubts,
            ),
            redactions=RedactionProgress(count_erasures(self._log.redactions), scrubbed),
        ).with_data(
            collections=target.collections,
            summary=truncate_errors(target.summary),
            fields=target.fields,
            fields_incomplete=False,
        )

    def _notes_on_other_sources(self, plan: Plan) -> list[str]:
        """Warn if `--until` names one source's revision, and also brings other sources' earlier ones."""
        named = self._points.revision_named(self._options.until)
        if not named:
            return []
        excluded = {named.source, *(pin.source for pin in plan.target.view.pins)}
        start = plan.baseline.position.point if plan.baseline.lineage is Lineage.ON_CHAIN else START
        newest = {
            revision.source: revision.label
            for point, revision in self._points.revisions.items()
            if start < point <= self._target and revision.counts and revision.source not in excluded
        }
        if not newest:
            return []
        advice = f"To choose for each source, use `--pin {named.label}`, and pin the others too."
        others = format_list(newest.values())
        return [f"This also brings what was recorded before {named.label}: {others}. {advice}"]

    def _result(self, start: Position, end: Position) -> ImportResult:
        """Return the result of an import between two positions, as yet without any writes."""
        pending = pending_runs(self._log, end.point)
        inside_run = pending > self._log.runs - end.run
        return ImportResult(self._store.label, start, end, pending, self._options.dry_run, inside_run)

    def _audit(self, plan: Plan, result: ImportResult) -> dict[str, object]:
        """Return the audit row of a finished import."""
        after_run = 0 if plan.impact.switches_logs else result.start.run
        first_run = max(self._first_run_to_read(after_run) - 1, self._log.first)
        audit = Audit(
            log=self._name,
            started=self._started_at,
            seconds=round(time.monotonic() - self._started_clock, 3),
            version=VERSION,
            start=result.start.as_json(),
            end=result.position.as_json(),
            reconciled=result.reconciled,
            reconcile_reason=result.reconcile_reason,
            written=result.written,
            removed=result.removed,
            digests=audit_digests(self._log, first_run, result.position.run),
        )
        return msgspec.to_builtins(audit)


def _during_import(plan: Plan, intent: Intent, id_update: IdUpdate, result: ImportResult) -> Position:
    """Return the position to save before the first write: the old one, with the intent.

    Its expected counts are lowered to what holds throughout, so that `wait` takes no removal for a loss.
    """
    position, target = plan.baseline.position, plan.target
    expected = expected_documents(target.summary, target.collections)
    removed = {name: counts["remove"] for name, counts in result.collections.items()}
    lowest = {
        name: ExpectedCount(min(expected[name], count.documents - removed.get(name, 0)))
        for name, count in position.data.expected_counts.items()
        if name in expected
    }
    position = position.with_data(
        summary=truncate_errors(position.data.summary),
        expected_counts=lowest,
        fields=target.fields,
        id_pages=id_update.range_during,
    )
    return structs.replace(position, recovery=structs.replace(position.recovery, intent=intent))


def _raised_counters(plan: Plan, counts: Mapping[str, Counter[str]]) -> dict[str, int]:
    """Raise the change counter of each collection that was written, other than to restore `_origin`.

    After an interrupted import, raise them all, since it may have written to any.
    """
    position, target = plan.baseline.position, plan.target
    names = {name for name, modes in counts.items() if modes.keys() - {"mark"}}
    if position.recovery.intent:
        names |= {*target.stored_collections} - {*target.history_collections}
    counters = position.data.change_counters
    return counters | {name: counters.get(name, 0) + 1 for name in sorted(names)}


def _notes_on_unlisted_fields(plan: Plan) -> Iterable[str]:
    """Warn of each collection that has just come to have too many top-level fields to list."""
    before = plan.baseline.position.data.fields
    for name, fields in plan.target.fields.items():
        if fields is None and before.get(name, []) is not None:
            yield (
                f"`{name}` has too many different top-level fields to list, so its documents are replaced "
                "whole, and fields that an application adds don't last. Put the varying keys under one field."
            )
