"""The entry point of the extractor's part of a check, which finds all but what the importer would refuse."""

from pathlib import Path
from typing import NamedTuple

from ...shared.errors import UsageError
from ...shared.format.model import short_revision
from ...shared.log.chain import Log
from ...shared.memory import reduce_gc_frequency
from ..config.schema import Config
from ..hooks.failures import exits_as_errors
from ..run.sources import ExtractOptions, RunSources
from .baseline import scratch_folder
from .checked_source import CheckedSource, choose_source
from .dry_run import DryRun, DryRunResult
from .result import CheckResult, compare_entities, compare_problems, find_new_dangling_references


class CheckRequest(NamedTuple):
    """The options of `tagledger check` that say what to check, and what to compare it with."""

    # The checkout's folder. By default it is the source's folder if that is local, else the current folder.
    repo: Path | None
    # The commit, branch or tag to check. By default the working tree is checked.
    ref: str | None
    # The revision to compare with, in place of the log or of the source's newest revision.
    base: str | None
    # The tag that the checked revision would get.
    tag: str | None
    # Whether to read no checkout, and check only what an edit of the config or a hook does to the log.
    config_only: bool


def preview_extract(
    config: Config, log: Log | None, request: CheckRequest, options: ExtractOptions
) -> tuple[CheckResult, DryRunResult]:
    """Find out what extracting the requested revision would change, writing nothing but the cache.

    The baseline is `log`, or a revision of the source if `log` is None. The `CheckResult` has no refusals
    yet. The caller gets those by giving the importer's guards the two logs in the `DryRunResult`.
    """
    repo, ref, base, tag, config_only = request
    if config_only and (repo or ref or base or tag or options.sources):
        raise UsageError(
            "--config-only reads no checkout. Leave out --repo, --ref, --base, --tag and --source."
        )
    if config_only and log is None:
        raise UsageError(
            "--config-only compares with the log, and there is none. Name it with --changelogs, or try the "
            "config with `tagledger sync --dry-run`."
        )
    with reduce_gc_frequency(), exits_as_errors(), scratch_folder(options.cache) as scratch:
        sources = RunSources(config, options)
        source = revision = None
        if not config_only:
            source = CheckedSource(choose_source(sources, repo), repo, scratch)
            revision = source.read_checked_revision(ref, tag)
        dry_run = DryRun(sources, source, scratch)
        if log:
            outcome = dry_run.run_on_log(log, revision)
            incomplete = set[str]()
        else:
            assert revision
            outcome = dry_run.run_on_revision(base, revision)
            incomplete = _find_incomplete_collections(sources, dry_run.unreadable_sources, outcome.after)
        before, after, baseline_label, extract_result = outcome
        result = CheckResult(
            source.job.name if source else None,
            short_revision(ref or "the working tree") if source else "the config",
            baseline_label,
            compare_entities(before, after),
            *compare_problems(before, after),
            find_new_dangling_references(before, after, incomplete),
            notes=[*dry_run.notes, *extract_result.notes],
            details=extract_result.details,
        )
    return result, outcome


def _find_incomplete_collections(sources: RunSources, unreadable_sources: set[str], log: Log) -> set[str]:
    """Return the collections that may lack entities in a throwaway log, because a source wasn't read."""
    incomplete = {mapper.name for mapper in sources.mappers if unreadable_sources & {*mapper.sources}}
    if any(sources.jobs[name].handler for name in unreadable_sources):
        # A handler may write any collection that is referred to and has no mapping.
        for settings in log.collections().values():
            incomplete |= set(settings.references.values()) - sources.config.collections.keys()
    return incomplete
