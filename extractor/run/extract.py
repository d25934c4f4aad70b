"""One extractor run: look at every source, fetch those that moved, record them in order, publish."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...shared.format.model import HANDLER_READING
from ...shared.log.address import Address, open_storage
from ...shared.log.chain import Log
from ...shared.log.signing import Signer
from ...shared.log.storage import Storage, StrPath
from ...shared.log.trusting import require_own_head
from ...shared.memory import relaxed_collector
from ...shared.progress import Progress, no_progress
from ...shared.text import a_few
from ..config.load import as_config
from ..config.schema import DEFAULT_CONFIG, Config
from ..hooks.failures import exits_as_errors
from ..state.result import ExtractResult
from .sources import Options, Sources


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "tagledger"


def extract(
    config: Config | StrPath = DEFAULT_CONFIG,
    *,
    changelogs: Address | None = None,
    cache: StrPath | None = None,
    sources: Sequence[str] = (),
    dry_run: bool = False,
    strict: bool = False,
    prune: bool = False,
    workers: int | None = None,
    signing_key: StrPath | Signer | None = None,
    trust: StrPath | None = None,
    progress: Progress = no_progress,
) -> ExtractResult:
    """Record what is new in the config's sources as one changelog.

    A source that fails doesn't stop the others, so it raises nothing: see the result's `failures`.
    """
    config = as_config(config)
    storage = open_storage(config.log_address if changelogs is None else changelogs)
    cache_folder = Path(cache or default_cache()).absolute()
    chosen = [sources] if isinstance(sources, str) else list(sources)
    options = Options(cache_folder, chosen, dry_run, strict, prune, workers, progress)
    signer = Signer.of(signing_key, trust)
    with relaxed_collector(), exits_as_errors():
        return run_sources(Sources(config, options), storage, signer)


def run_sources(sources: Sources, storage: Storage, signer: Signer | None) -> ExtractResult:
    config, options = sources.config, sources.options
    log = Log(storage, missing_ok=True)
    if signer:  # Also with nothing to record, so that a foreign head is noticed at once.
        require_own_head(log, signer)
    log.name(config.name)
    moved = sources.moved(log)
    settings_changed = any(
        (recorded := log.collections().get(mapper.name)) != mapper.settings_after(recorded)
        for mapper in sources.mappers
    )
    gone = sources.leftovers(log.cursors)
    if not moved and not (options.prune and gone) and not (log.head and settings_changed):
        result = ExtractResult(dry_run=options.dry_run)
        if not options.dry_run:
            log.clear_superseded()
        if log.head:
            result.describe_state(log.head.trailer)
        if options.strict:
            result.refuse_errors()
    else:
        # Most runs have nothing to record, and needn't import all that it takes.
        from ..state.writer import next_run
        from .recording import Recording

        run = next_run(storage, config.name, options.cache, dry_run=options.dry_run, signer=signer)
        with run as (state, writer):
            if writer.log.runs != log.runs:  # Another run got in first, and may have seen newer refs.
                moved = sources.moved(writer.log)
            Recording(sources, state, writer).record(moved)
        result = writer.result
    result.failures = {name: sources.failures[name] for name in config.sources if name in sources.failures}
    if gone and not options.prune:
        left = [
            f"{'the handler' if name == HANDLER_READING else name} of {source}"
            for source in gone
            for name in gone[source]
        ]
        result.notes.append(f"No longer in the config, and kept until --prune: {a_few(left)}")
    return result
