"""The extractor's half of a check: all but what the importer would refuse."""

from pathlib import Path
from typing import NamedTuple

from ...shared.errors import UsageError
from ...shared.format.model import short_revision
from ...shared.log.chain import Log
from ...shared.memory import relaxed_collector
from ..config.schema import Config
from ..hooks.failures import exits_as_errors
from ..run.sources import Options, Sources
from .rehearsal import Rehearsal, Rehearsed
from .result import CheckResult, changes_between, newly_dangling, problems_between
from .shelf import scratch_folder
from .subject import Subject, chosen_source


class Request(NamedTuple):
    repo: Path | None
    ref: str | None
    base: str | None
    tag: str | None
    config_only: bool


def preview(
    config: Config, log: Log | None, request: Request, options: Options
) -> tuple[CheckResult, Rehearsed]:
    """Without `log`, it compares with a revision."""
    if request.config_only and (any(request[:-1]) or options.sources):
        raise UsageError(
            "--config-only reads no checkout. Leave out --repo, --ref, --base, --tag and --source."
        )
    if request.config_only and log is None:
        raise UsageError(
            "--config-only compares with the log, and there is none. Name it with --changelogs, or try the "
            "config with `tagledger sync --dry-run`."
        )
    with relaxed_collector(), exits_as_errors(), scratch_folder(options.cache) as scratch:
        sources = Sources(config, options)
        job = None if request.config_only else chosen_source(sources, request.repo)
        subject = job and Subject(job, request.repo, scratch)
        candidate = subject and subject.candidate(request.ref, request.tag)
        rehearsal = Rehearsal(sources, subject, scratch)
        if log:
            rehearsed = rehearsal.on_log(log, candidate)
        else:
            assert candidate
            rehearsed = rehearsal.on_revision(request.base, candidate)
        before, after, base, extracted = rehearsed
        unknown = {mapper.name for mapper in sources.mappers if rehearsal.unread & {*mapper.sources}}
        if any(sources.jobs[name].handler for name in rehearsal.unread):
            targets = {target for kept in after.collections().values() for target in kept.references.values()}
            unknown |= targets - config.collections.keys()
        result = CheckResult(
            job and job.name,
            short_revision(request.ref or "the working tree") if job else "the config",
            base,
            changes_between(before, after),
            *problems_between(before, after),
            newly_dangling(before, after, set() if log else unknown),
            notes=[*rehearsal.notes, *extracted.notes],
            details=extracted.details,
        )
    return result, rehearsed
