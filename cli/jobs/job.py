"""Running an extract, an import or both, and accounting for it whatever the outcome."""

import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...shared.errors import TagledgerError, UsageError
from ...shared.log.address import open_storage
from ...shared.log.overlay import Overlay
from ...shared.log.signing import Signer
from ...shared.text import timestamp
from ..options import DEFAULT_CONFIG, Location, database_url, locate
from ..output import summaries
from ..output.import_summary import import_lines
from ..output.messages import Modes, as_ours, say, say_last, watching
from ..output.terminal import print_json, print_lines
from ..signals import Stopped

# From done to least likely to mend itself.
_SEVERITY = [0, 5, 1, 4, 2, 3]


class ExtractOptions(NamedTuple):
    # These describe a one-off.
    repo: str | None
    collection: str | None
    follow: str | None
    tags: list[str] | None
    files: list[str] | None
    ids: list[str] | None
    records: list[str] | None
    history: bool

    sources: list[str] | None
    strict: bool
    prune: bool
    workers: int | None
    cache: Path | None
    signing_key: Path | None


class ImportOptions(NamedTuple):
    db: str | None
    until: str | None
    allow_removals: bool
    adopt: bool
    reconcile: bool
    replace_log: str | None
    pin: list[str] | None
    unpin: list[str] | None
    batch_size: int
    lease_seconds: float


class Job:
    def __init__(
        self,
        command: str,
        config: Path | None,
        changelogs: str | None,
        trust: Path | None,
        dry_run: bool,
        summary: str | None,
        metrics: str | None,
    ) -> None:
        self._command = command
        self._config = config
        self._changelogs = changelogs
        self._trust_file = trust
        self._signer: Signer | None = None
        self._dry_run = dry_run
        self._summary = summary
        self._metrics = metrics
        self._location: Location | None = None
        # Holds what a dry `sync` would have extracted.
        self._overlay: Overlay | None = None
        self._db: str | None = None
        self._results: dict[str, Any] = {}
        self._lines: list[str] = []
        self._code = 0
        # What ends the output when the exit code isn't 0.
        self._verdict: str | None = None

    def run(self, extracting: ExtractOptions | None, importing: ImportOptions | None) -> int:
        started, clock = timestamp(), time.monotonic()
        failure: TagledgerError | Stopped | None = None
        try:
            self._db = database_url(importing.db) if importing else None
            if extracting:
                self._extract(extracting)
            if importing and (not extracting or self._has_storage()):
                self._import(importing)
        except (TagledgerError, OSError, Stopped) as error:
            failure = error if isinstance(error, Stopped) else as_ours(error)
            self._code = failure.exit_code if isinstance(failure, Stopped) else self._worse(failure.exit_code)
            self._verdict = str(failure)
        outcome = {"exit_code": self._code, "error": self._verdict if self._code not in (0, 5) else None}
        if self._summary or self._metrics:
            timing = {
                "command": self._command,
                "started": started,
                "seconds": round(time.monotonic() - clock, 3),
            }
            self._account(timing | outcome | self._results)
        if Modes.json_output or Modes.json_messages:
            print_json(self._results.get(self._command, self._results) | outcome)
        else:
            print_lines(self._lines)
        if self._verdict:
            say_last(failure or self._verdict)
        return self._code

    def _has_storage(self) -> bool:
        """A first run that failed makes no folder."""
        storage = self._overlay or (self._location and self._location.storage)
        return bool(storage and (storage.remote or storage.names() is not None))

    def _worse(self, code: int) -> int:
        return max(self._code, code, key=_SEVERITY.index)

    def _extract(self, options: ExtractOptions) -> None:
        from ...extractor.config.keys import ConfigKeys
        from ...extractor.config.load import checked_config, one_off_config
        from ...extractor.run.extract import default_cache, extract

        source = {"follow": options.follow, "tags": options.tags}
        mapping = {
            "files": options.files,
            "id": options.ids,
            "records": options.records,
            "history": options.history,
        }
        if options.repo:
            config = one_off_config(options.repo, options.collection, source, mapping)
            self._location = self._one_off_location(config.log_address)
        elif options.collection or any(source.values()) or any(mapping.values()):
            raise UsageError(
                f"The one-off options need a repository: tagledger {self._command} REPO --files GLOB."
            )
        else:
            keys = ConfigKeys(self._config or DEFAULT_CONFIG)
            self._location = locate(self._changelogs, keys)
            config = checked_config(keys)
        self._signer = Signer.of(options.signing_key, self._trust_file)
        if self._dry_run and self._db:
            self._overlay = Overlay(self._location.storage, options.cache or default_cache())
        with watching() as progress:
            result = extract(
                config,
                changelogs=self._overlay or self._location.storage,
                cache=options.cache,
                sources=options.sources or (),
                dry_run=self._dry_run,
                strict=options.strict,
                prune=options.prune,
                workers=options.workers,
                signing_key=self._signer,
                progress=progress,
            )
        self._results["extract"] = result.as_json()
        self._lines += summaries.extract_lines(result)
        self._code, self._verdict = result.exit_code, summaries.extract_verdict(result)
        summaries.say_extract_findings(result)

    def _one_off_location(self, default_folder: Path | str) -> Location:
        """A one-off knows nothing of the config's `ignore`, and what it records can't be taken back."""
        storage = open_storage(self._changelogs or default_folder)
        beside_a_config = not self._changelogs and (self._config or DEFAULT_CONFIG.exists())
        if beside_a_config and locate(None, self._config).storage.identity() == storage.identity():
            raise UsageError(
                f"{default_folder} is the log of {self._config or DEFAULT_CONFIG}, which a one-off doesn't "
                "read. Give it a folder of its own with --changelogs."
            )
        return Location(storage, "default")

    def _import(self, options: ImportOptions) -> None:
        from ...importer.apply import import_changelogs
        from ...importer.planning.guards import GuardError

        assert self._db
        storage, name = self._location = self._location or locate(self._changelogs, self._config)
        # Someone could append between the two halves of a sync.
        trust = self._signer.trust if self._signer else self._trust_file
        try:
            with watching() as progress:
                keys: dict[str, Any] = options._replace(
                    db=self._db, pin=options.pin or [], unpin=options.unpin or []
                )._asdict()
                result = import_changelogs(
                    self._overlay or storage,
                    name=name,
                    trust=trust,
                    dry_run=self._dry_run,
                    progress=progress,
                    **keys,
                )
        except GuardError as error:
            raise GuardError(
                error.refusals, _repeated_command(options, storage.locate(), self._trust_file)
            ) from None
        self._results["import"] = result.as_json()
        self._lines += ([""] if self._lines else []) + import_lines(result)
        for note in result.notes:
            say(note, "warning")

    def _account(self, summary: dict[str, Any]) -> None:
        from .monitoring import account

        metrics = None if self._dry_run else self._metrics
        account(summary, self._location or self._likely_location(), self._db, self._summary, metrics)

    def _likely_location(self) -> Location | None:
        """A run that failed early still reports under its own log's name, if that can be found."""
        for config in (self._config, None) if self._changelogs else (self._config,):
            with suppress(TagledgerError, OSError):
                return locate(self._changelogs, config)
        return None


def _repeated_command(options: ImportOptions, folder: str, trust: Path | None) -> str:
    """The import as it was asked for, less any URL that could hold a secret."""
    words = ["tagledger", "import", *(["--changelogs", folder] if folder != "changelogs" else [])]
    if options.db and any(word == "--db" or word.startswith("--db=") for word in sys.argv):
        words += ["--db", "URL" if "@" in options.db or "?" in options.db else options.db]
    words += ["--trust", str(trust)] if trust else []
    for name in ("until", "replace_log", "reconcile", "adopt", "allow_removals"):
        if value := getattr(options, name):
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    words += [
        word
        for name in ("pin", "unpin")
        for value in getattr(options, name) or ()
        for word in (f"--{name}", value)
    ]
    return shlex.join(words)
