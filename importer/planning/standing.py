"""Whether a store's position lies on this log."""

from collections import Counter
from collections.abc import Collection, Mapping

from ...shared.errors import LogError, UsageError
from ...shared.format.model import Point, RevisionHead
from ...shared.format.redacting import erasures
from ...shared.log.chain import Log
from ...shared.state.restore import fold_at
from ...shared.state.summary import Summary
from ...shared.text import a_few, short_digest
from ..stores.base import POSITIONS, Intent, Position, Store

# Enough to tell two chains apart, and small enough for an audit row of 100,000 runs.
_KEPT_DIGITS = 16


def _lies_on(log: Log, mark: Position | Intent) -> bool:
    return mark.run == 0 or (
        log.first <= mark.run <= log.runs and log.changelog(mark.run).digest == mark.digest
    )


def _mark(position: Position) -> Position | Intent:
    """A first import that was interrupted has left only its intent."""
    return position.intent if position.intent and not position.run else position


def was_built_from(log: Log, position: Position) -> bool:
    return _lies_on(log, _mark(position))


def is_superseded(log: Log, position: Position) -> bool:
    """Whether it was built from a past that the log has replaced since."""
    mark = _mark(position)
    return mark.run > 0 and log.has_superseded(mark.run, mark.digest)


def is_past(
    position: Position, revisions: Mapping[Point, RevisionHead], target: Point, pinned: Collection[str]
) -> bool:
    """Whether a store that was built from a replaced past has a revision that now lies after the target."""
    stands = {at: each for at, each in revisions.items() if each.source not in pinned and not each.aside}
    later = [each for point, each in stands.items() if point > target]
    if position.summary is None:
        return any(each.first_at and each.first_at <= position.point for each in later)
    has = {(source, each.revision, each.commit) for source, each in position.summary.sources.items()}
    has -= {(each.source, each.revision, each.commit) for point, each in stands.items() if point <= target}
    return any((each.source, each.revision, each.commit) in has for each in later)


def own_intent(log: Log, position: Position) -> Intent | None:
    return position.intent if position.intent and _lies_on(log, position.intent) else None


def summary_at(log: Log, point: Point, position: Position) -> Summary:
    """`position` lies on this log, and saves reading it if its own summary will do."""
    kept = position.summary
    if kept and point == position.point and not kept.abridged:
        return kept
    return fold_at(log, point).ledger.summary()


def run_digests(log: Log, first: int, last: int) -> list[str]:
    """For an audit row. They tell a copy that lags from another chain."""
    return [_digits(log.changelog(run).digest)[:_KEPT_DIGITS] for run in range(first, last + 1)]


def _digits(digest: str) -> str:
    return digest.removeprefix("sha256:")


def _lags(log: Log, position: Position, store: Store) -> bool:
    """Whether the log is the very chain that the store was built from, less its newest files."""
    if log.head is None or log.runs >= position.run:
        return False
    for audit in store.audits(position.log):
        end: int = audit.end["run"]
        digests = audit.digests or [_digits(audit.end["digest"] or "")]
        if end - len(digests) < log.runs <= end:
            return _digits(log.head.digest).startswith(digests[log.runs - end - 1])
        # Release 1.0.0 noted only where each import ended. A log that was extracted again is newer.
        if audit.start["run"] < log.runs < end:
            return log.head.header.created <= audit.started
    return log.head.header.created <= position.finished


def lost_redactions(log: Log, position: Position) -> str:
    """Those that the store has followed and the log lacks, as a list in words."""
    return a_few([f"`{name}`" for name in Counter(position.erased) - Counter(erasures(log.redactions))])


def refuse_lagging_copy(log: Log, position: Position, store: Store) -> None:
    if not _lags(log, position, store):
        return
    pins = "".join(f" --pin {pin.source}@{pin.revision}" for pin in position.pins)
    way_on = (
        f"repeat their redactions on it ({lost}), and import again"
        if (lost := lost_redactions(log, position))
        else "run `tagledger extract` on it first; if that adds none, delete the log's entry in "
        f"{POSITIONS}, and import with --reconcile{pins}"
    )
    raise LogError(
        f"{log.locate(log.runs + 1)} is missing: this copy of the log `{position.log}` lags behind "
        f"{store.label}, which has imported it up to run {position.run}. Bring the copy up to date, and "
        f"retry. If the newer files are lost for good, {way_on}."
    )


def require_same_log(log: Log, position: Position, store: Store) -> None:
    log.verify_if_touched(position.run, position.seal)
    if was_built_from(log, position) or is_superseded(log, position):
        return
    refuse_lagging_copy(log, position, store)
    mark = _mark(position)
    found = log.changelog(max(min(mark.run, log.runs), log.first))
    evidence = (
        f"digest {short_digest(found.digest)}, expected {short_digest(mark.digest)}"
        if found.run == mark.run
        else f"it is of another chain, which has no run {mark.run}"
    )
    raise LogError(
        f"{found} is not the changelog that {store.label} was built from ({evidence}). Check --changelogs "
        "and --db; two logs in one database need different `name`s. To rebuild the database from this log "
        f"instead, import again with `--replace-log {log.changelog(log.runs).digest}`."
    )


def check_head_digest(log: Log, given: str) -> None:
    """An earlier run's digest would approve every fork that follows it."""
    wanted, head = _digits(given).rstrip("…"), log.changelog(log.runs)
    if len(wanted) < 8 or not _digits(head.digest).startswith(wanted):
        raise UsageError(
            f"--replace-log takes the digest of the newest changelog, {head}, which is {head.digest}."
        )


def require_nothing_imported(log: Log, positions: dict[str, Position], name: str | None, label: str) -> None:
    """An empty folder is in order before the first extract, and a lost volume after it."""
    for position in positions.values():
        if position.run and name in (None, position.log):
            raise LogError(
                f"{log.locate(1)} is missing: the folder has no changelog, but {label} has "
                f"imported the log `{position.log}` up to run {position.run}. Check --changelogs, or "
                "restore the folder."
            )
    log.require_storage()


def pending_runs(log: Log, point: Point) -> int:
    """A run that is partly imported counts."""
    return (
        log.runs
        - max(point.run, log.first - 1)
        + (log.first <= point.run <= log.runs and point < log.changelog(point.run).end)
    )
