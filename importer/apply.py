"""One import: verify, lease, plan, guard, note the intent, write, record the position."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from ..shared.errors import OperationError, UsageError
from ..shared.failpoints import failpoint
from ..shared.format.model import START
from ..shared.format.redacting import erasures
from ..shared.log.address import Address
from ..shared.log.chain import Log
from ..shared.log.signing import Trust
from ..shared.log.storage import StrPath
from ..shared.log.trusting import require_trusted
from ..shared.memory import relaxed_collector
from ..shared.progress import Progress, no_progress
from ..shared.state.points import Points
from ..shared.state.restore import open_checkpoint
from ..shared.state.summarising import abridged
from ..shared.text import a_few, timestamp
from ..shared.version import VERSION
from .limits import LEASE_SECONDS, MAX_BATCH_WRITES, MAX_LEASE_SECONDS
from .pins.choosing import are_same, wanted_pins
from .planning import standing
from .planning.guards import GuardError, Refusal, doubts, refusals, unfit_collections
from .planning.inventory import Inventory, describe, expected_documents, inventory_of, tallies_after
from .planning.plan import Plan, make_plan
from .result import ImportResult
from .stores.base import REVISIONS, Audit, Intent, Pin, Position, Store, Writer
from .stores.connect import DEFAULT_DATABASE, open_store
from .stores.tally import Tally
from .writing import write_plan

_REDACTION_WAITS = "A redaction waits for this import"
_WAY_ROUND = ", and a --pin to the revision that the database has lets it through"


class _Options(Struct, frozen=True):
    dry_run: bool
    allow_removals: bool
    adopt: bool
    reconcile: bool
    replace_log: str | None
    pin: Sequence[str]
    unpin: Sequence[str]
    batch_size: int
    lease_seconds: float
    trust: Trust | None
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
    trust: StrPath | Trust | None = None,
    progress: Progress = no_progress,
) -> ImportResult:
    """Bring the database to the head of the log, or to the POINT `until`.

    `pin` holds each `SOURCE@TAG` there, in later imports too, until `unpin` names the source.
    `name` matters only while the folder is empty: it tells a log that hasn't begun from one that is lost.
    """
    if not 0 < batch_size <= MAX_BATCH_WRITES or not 1 <= lease_seconds <= MAX_LEASE_SECONDS:
        raise UsageError(
            f"The batch size goes from 1 to {MAX_BATCH_WRITES:,}, and a lease from 1 to "
            f"{MAX_LEASE_SECONDS:,} seconds."
        )
    options = _Options(
        dry_run,
        allow_removals,
        adopt,
        reconcile,
        replace_log,
        [pin] if isinstance(pin, str) else pin,
        [unpin] if isinstance(unpin, str) else unpin,
        batch_size,
        lease_seconds,
        Trust.of(trust),
        progress,
    )
    log = Log.of(changelogs, missing_ok=True)
    with relaxed_collector(), open_store(db) as store:
        if log.head is None:
            standing.require_nothing_imported(log, store.positions(), name, store.label)
            nowhere = Position(name or "default")
            return ImportResult(store.label, nowhere, nowhere, notes=[f"{log} has no changelog yet."])
        return _Import(store, log, until, options).run()


class _Survey(NamedTuple):
    position: Position
    others: list[Position]
    # Whether this is an approved switch from another chain.
    replaces: bool
    inventory: Inventory
    pins: list[Pin]

    @property
    def in_doubt(self) -> bool:
        return self.position.interrupted or bool(self.inventory.missing)


def _changed(plan: Plan, counts: Mapping[str, Counter[str]]) -> dict[str, int]:
    """An interrupted import can have written to any collection, and told nobody."""
    before, names = plan.position.changed, {name for name, modes in counts.items() if modes.keys() - {"mark"}}
    names.update({*plan.stored} - {*plan.histories} if plan.position.intent else ())
    return before | {name: before.get(name, 0) + 1 for name in sorted(names)}


class _Import:
    def __init__(self, store: Store, log: Log, until: str | int | None, options: _Options) -> None:
        self._store = store
        self._options = options
        self._until = until
        self._started = timestamp(), time.monotonic()
        self._use(log)

    def _use(self, log: Log) -> None:
        require_trusted(log, self._options.trust)
        self._log = log
        self._name = log.changelog(log.runs).header.log
        self._points = Points(log)
        self._target = self._points.resolve(self._until)

    def run(self) -> ImportResult:
        result = self._catch_up()
        if not self._options.dry_run and result.position.awaits(self._log.redactions):
            self._scrub()
        return result

    @property
    def _redactions(self) -> int:
        return len(self._log.redactions)

    def _scrub(self) -> None:
        """It is noted only afterwards, so that the next import does it if this one is killed."""
        failpoint("import.before-scrub")
        self._store.scrub()
        failpoint("import.after-scrub")
        with self._store.lease(self._name, self._options.lease_seconds) as writer:
            position = self._store.positions()[self._name]
            writer.save_position(structs.replace(position, scrubbed=self._redactions))

    def _catch_up(self) -> ImportResult:
        survey = self._survey()
        if self._options.dry_run:
            return self._import(None, survey)
        if self._is_done(survey) and survey.inventory.tallies == survey.position.tallies:
            return self._result(survey.position, survey.position)
        failpoint("import.before-lease")
        with self._store.lease(self._name, self._options.lease_seconds) as writer:
            result = self._import(writer, self._survey())
            # A doubt that came up meanwhile is settled now, so that success means what it says.
            if not result.idle and self._ended_in_doubt():
                repair = self._import(writer, self._survey())
                result.position = repair.position
                result.notes.append(
                    "The writes were in doubt, so they were compared again; "
                    f"{repair.written + repair.removed:,} needed repair."
                )
                if self._ended_in_doubt():
                    raise OperationError(
                        f"{self._store.label} lost writes or left them unanswered twice in one import. Check "
                        "the server, and whatever else deletes from our collections; then retry."
                    )
            return result

    def _ended_in_doubt(self) -> bool:
        position = self._store.positions()[self._name]
        return position.interrupted or any(tally.mark is None for tally in position.tallies.values())

    def _survey(self) -> _Survey:
        """Read the positions, verify every file that the import could depend on, and count our documents."""
        positions = self._store.positions()
        position = positions.pop(self._name, Position(self._name))
        others = list(positions.values())
        if position.run > self._log.runs:  # Another importer may have seen files that came after our listing.
            self._use(self._log.listed_again())
        pins = wanted_pins(self._points, self._log, position, self._options.pin, self._options.unpin)
        if (superseded := standing.is_superseded(self._log, position)) or self._replaces(position):
            self._log.verify(self._first_read(Position(self._name)))
            pinned = {pin.source for pin in pins}
            if superseded and standing.is_past(position, self._points.revisions, self._target, pinned):
                self._require_leave_to_go_back(position)
            return _Survey(position, others, not superseded, Inventory({}, {}), pins)
        standing.require_same_log(self._log, position, self._store)
        self._log.verify(self._first_read(position))
        if self._target < position.point:
            self._require_leave_to_go_back(position)
        return _Survey(position, others, False, inventory_of(self._store, self._log, position), pins)

    def _require_leave_to_go_back(self, position: Position) -> None:
        if not self._options.reconcile:
            raise UsageError(
                f"{self._store.label} is already past `{self._until}`, at run {position.run}. "
                "To take it back there, add --reconcile."
            )

    def _first_read(self, position: Position) -> int:
        """The first changelog that an import from there needs. The head vouches for a checkpoint."""
        if position.run >= self._log.first:
            return position.run + 1
        checkpoint = open_checkpoint(self._log, self._target)
        return checkpoint.point.run + 1 if checkpoint else self._log.first

    def _replaces(self, position: Position) -> bool:
        if standing.was_built_from(self._log, position):
            return False
        if (earlier := standing.own_intent(self._log, position)) and earlier.replace_log:
            return True
        if self._options.replace_log:
            standing.refuse_lagging_copy(self._log, position, self._store)
            standing.check_head_digest(self._log, self._options.replace_log)
        return bool(self._options.replace_log)

    def _is_done(self, survey: _Survey) -> bool:
        is_there = survey.position.point == self._target and are_same(survey.pins, survey.position.pins)
        return is_there and not (survey.in_doubt or survey.replaces or self._options.reconcile)

    def _import(self, writer: Writer | None, survey: _Survey) -> ImportResult:
        position = structs.replace(survey.position, tallies=survey.inventory.tallies)
        if self._is_done(survey):
            if writer and position != survey.position:  # So that the next run needn't count again.
                summary = position.summary or abridged(
                    standing.summary_at(self._log, position.point, position)
                )
                writer.save_position(structs.replace(position, summary=summary))
            return self._result(position, position)
        if unfit := unfit_collections(self._store, self._log.collections(self._target)):
            raise GuardError(unfit)
        self._options.progress("planning", 0, 1)
        reconcile = self._options.reconcile or survey.replaces or survey.in_doubt
        failpoint("import.before-plan")
        plan = make_plan(self._store, self._log, position, self._target, survey.pins, reconcile=reconcile)
        intent = self._intent(survey, plan)
        # Where only the store tells what is lost, an interrupted import's approval carries over whole.
        approval = intent if survey.replaces or plan.by_store else self._options
        found = refusals(plan, survey.others, allow_removals=approval.allow_removals, adopt=approval.adopt)
        is_settled = self._options.reconcile or standing.own_intent(self._log, position)
        unsettled = [] if is_settled else [*doubts(plan)]
        if found := found + unsettled:
            if position.awaits(self._log.redactions) and not plan.switches:
                found.insert(0, Refusal(f"{_REDACTION_WAITS}{'' if unsettled else _WAY_ROUND}."))
            raise GuardError(found)
        result = self._result(position, self._end(plan, intent))
        result.reconciled, result.collections = plan.reconcile, plan.counts()
        if losses := describe(survey.inventory.missing):
            result.notes.append(f"The database is compared with the whole log, since {a_few(losses)}.")
        result.notes += self._shipped_along(plan)
        result.notes += [
            f"`{name}` has too many different top-level fields to list, so its documents are replaced whole, "
            "and fields that an application adds don't last. Put the varying keys under one field."
            for name, names in plan.fields.items()
            if names is None and position.fields.get(name, []) is not None
        ]
        if writer is None:
            result.history_rows = sum(row.collection != REVISIONS for row in plan.rows())
        else:
            self._carry_out(writer, plan, intent, result)
        return result

    def _shipped_along(self, plan: Plan) -> list[str]:
        """A point is a prefix of the log, though it is named after one source's revision."""
        if not (named := self._points.revision_named(self._until)):
            return []
        pinned = {pin.source for pin in plan.view.pins}
        since = plan.position.point if standing.was_built_from(self._log, plan.position) else START
        others = {
            revision.source: revision.label
            for point, revision in self._points.revisions.items()
            if since < point <= self._target
            and revision.counts
            and revision.source not in (named.source, *pinned)
        }
        if not others:
            return []
        advice = f"To choose for each source, use `--pin {named.label}`, and pin the others too."
        return [
            f"This also brings what was recorded before {named.label}: {a_few([*others.values()])}. {advice}"
        ]

    def _intent(self, survey: _Survey, plan: Plan) -> Intent:
        earlier, (run, revision) = standing.own_intent(self._log, survey.position), self._target
        return Intent(
            run=run,
            revision=revision,
            digest=self._log.changelog(run).digest if run else "",
            collections=plan.stored,
            allow_removals=self._options.allow_removals or bool(earlier and earlier.allow_removals),
            adopt=self._options.adopt or bool(earlier and earlier.adopt),
            replace_log=survey.replaces,
            pins=plan.view.pins,
        )

    def _end(self, plan: Plan, intent: Intent) -> Position:
        position = plan.position
        # A new database has never held what was redacted before.
        scrubbed = position.scrubbed if position.run or position.intent else self._redactions
        return structs.replace(
            position,
            run=intent.run,
            revision=intent.revision,
            digest=intent.digest,
            seal=self._log.seal(intent.run),
            collections=plan.collections,
            pins=intent.pins,
            intent=None,
            doubts_settled=position.doubts,
            was_in_doubt=self._store.takes_late_inserts and (position.was_in_doubt or position.interrupted),
            summary=abridged(plan.summary),
            fields=plan.fields,
            scrubbed=0 if plan.switches else scrubbed,
            erased=erasures(self._log.redactions),
        )

    def _carry_out(self, writer: Writer, plan: Plan, intent: Intent, result: ImportResult) -> None:
        expected = expected_documents(plan.summary, plan.collections)
        # Meanwhile, `wait` must not take our own removals for a loss.
        removed = {name: counts["remove"] for name, counts in result.collections.items()}
        at_least = {
            name: Tally(min(expected[name], tally.documents - removed.get(name, 0)))
            for name, tally in plan.position.tallies.items()
            if name in expected
        }
        writer.save_position(
            structs.replace(plan.position, intent=intent, tallies=at_least, fields=plan.fields)
        )
        write_plan(writer, plan, result, self._options.batch_size, self._options.progress)
        tallies = tallies_after(self._store, self._log, result.position, expected, plan.copies)
        changed = _changed(plan, result.collections)
        result.position = structs.replace(
            result.position, finished=timestamp(), tallies=tallies, changed=changed
        )
        failpoint("import.before-position")
        writer.save_position(result.position, self._audit(plan, result))

    def _result(self, start: Position, end: Position) -> ImportResult:
        pending = standing.pending_runs(self._log, end.point)
        inside_run = pending > self._log.runs - end.run
        return ImportResult(self._store.label, start, end, pending, self._options.dry_run, inside_run)

    def _audit(self, plan: Plan, result: ImportResult) -> Audit:
        started, clock = self._started
        first_run = max(
            self._first_read(Position(self._name) if plan.switches else result.start) - 1, self._log.first
        )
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
            digests=standing.run_digests(self._log, first_run, result.position.run),
        )
