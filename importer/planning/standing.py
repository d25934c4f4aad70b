"""Whether a store's position lies on this log."""

from ...shared.errors import LogError, UsageError
from ...shared.format.model import Point
from ...shared.log.chain import Log
from ...shared.text import short_digest
from ..stores.base import Intent, Position


def _lies_on(log: Log, mark: Position | Intent) -> bool:
    return mark.run == 0 or (mark.run <= log.runs and log.changelog(mark.run).digest == mark.digest)


def _mark(position: Position) -> Position | Intent:
    """A first import that was interrupted has left only its intent."""
    return position.intent if position.intent and not position.run else position


def was_built_from(log: Log, position: Position) -> bool:
    return _lies_on(log, _mark(position))


def own_intent(log: Log, position: Position) -> Intent | None:
    return position.intent if position.intent and _lies_on(log, position.intent) else None


def verify_applied(log: Log, position: Position) -> None:
    """Files that were imported are read again only if their sizes or times have changed since."""
    if position.run > log.runs or position.seal != log.seal(position.run):
        log.verify(1, min(position.run, log.runs))


def require_same_log(log: Log, position: Position, label: str) -> None:
    verify_applied(log, position)
    if was_built_from(log, position):
        return
    mark = _mark(position)
    command = f"tagledger import --replace-log {log.changelog(1).digest}"
    switch = f"To rebuild the database from this folder instead, run `{command}`."
    if mark.run > log.runs:
        raise LogError(
            f"{log.locate(log.runs + 1)} is missing: {label} has imported the log "
            f"`{position.log}` up to run {mark.run}, and the folder ends at run {log.runs}. Restore the "
            f"newer files. {switch}"
        )
    found = log.changelog(mark.run)
    raise LogError(
        f"{found} is not the changelog that {label} was built from (digest "
        f"{short_digest(found.digest)}, expected {short_digest(mark.digest)}). Check --changelogs and --db; "
        f"two logs in one database need different `name`s. {switch}"
    )


def check_first_digest(log: Log, given: str) -> None:
    wanted = given.removeprefix("sha256:").rstrip("…")
    first = log.changelog(1).digest
    if len(wanted) < 8 or not first.removeprefix("sha256:").startswith(wanted):
        raise UsageError(f"--replace-log takes the digest of {log.changelog(1)}, which is {first}.")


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
    return log.runs - point.run + (0 < point.run <= log.runs and point < log.changelog(point.run).end)
