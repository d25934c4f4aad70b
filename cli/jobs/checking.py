"""A check. It takes the extractor and the importer, which meet only in this layer."""

from pathlib import Path

from ...extractor.check.preview import Request, preview
from ...extractor.check.result import CheckResult, Refusal
from ...extractor.config.load import as_config
from ...extractor.config.schema import DEFAULT_CONFIG, Config
from ...extractor.run.extract import default_cache
from ...extractor.run.sources import Options
from ...importer.foresight import foreseen_refusals
from ...importer.planning import guards
from ...shared.log.address import Address
from ...shared.log.chain import Log
from ...shared.log.storage import StrPath
from ...shared.progress import Progress, no_progress

__all__ = ["CheckResult", "check"]


def check(
    config: Config | StrPath = DEFAULT_CONFIG,
    *,
    repo: StrPath | None = None,
    source: str | None = None,
    ref: str | None = None,
    base: str | None = None,
    tag: str | None = None,
    config_only: bool = False,
    changelogs: Address | None = None,
    db: str | None = None,
    cache: StrPath | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> CheckResult:
    """What tagging a working tree, extracting and importing would do. It writes nothing but the cache.

    Findings raise nothing: see the result's `exit_code`.
    """
    config = as_config(config)
    log = None if base is not None else _log(config, changelogs)
    cache_folder = Path(cache or default_cache()).absolute()
    options = Options(cache_folder, [source] if source else [], True, False, False, workers, progress)
    request = Request(None if repo is None else Path(repo), ref, base, tag, config_only)
    result, (before, after, _, _) = preview(config, log, request, options)
    if db and not log:
        result.notes.append("The database was not asked, since the check doesn't compare with its log.")
    refusals = _refusals_of(db, after) if db and log else foreseen_refusals(before, after)
    result.refusals = [Refusal(refusal.reason, refusal.option) for refusal in refusals]
    return result


def _log(config: Config, changelogs: Address | None) -> Log | None:
    """A log that was asked for must be there, or a typo would quietly change what is compared."""
    log = Log(config.log_address if changelogs is None else changelogs, missing_ok=changelogs is None)
    return log if log.head else None


def _refusals_of(db: str, log: Log) -> list[guards.Refusal]:
    from ...importer.apply import import_changelogs

    try:
        import_changelogs(log, db, dry_run=True)
    except guards.GuardError as error:
        return error.refusals
    return []
