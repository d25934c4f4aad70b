"""`extract`, `import` and `sync`: their options."""

from typing import Annotated, Any, Literal

import typer

from ...importer.limits import LEASE_SECONDS, MAX_BATCH_WRITES
from ..jobs.job import ExtractOptions, ImportOptions, Job
from ..options import (
    Cache,
    Changelogs,
    ConfigFile,
    Database,
    DryRun,
    Json,
    LogFormat,
    SigningKey,
    TrustFile,
    complete_point,
)


def _option(group: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=group, **more)


_ONE_OFF, _EXTRACT, _IMPORT, _WATCH = (
    "With REPO, in place of a config",
    "Extracting",
    "Importing",
    "Monitoring",
)

Repo = Annotated[
    str | None, typer.Argument(metavar="REPO", help="A git URL or local path, for a one-off run.")
]
Files = Annotated[
    list[str] | None, _option(_ONE_OFF, "The data files. Without it: tags and repositories.", metavar="GLOB")
]
Collection = Annotated[str | None, _option(_ONE_OFF, "Default: from the glob.", metavar="NAME")]
Id = Annotated[
    list[str] | None,
    _option(_ONE_OFF, "A field, $key or $path (default). Repeat it to join.", "--id", metavar="EXPR"),
]
Records = Annotated[list[str] | None, _option(_ONE_OFF, "JMESPath to the records in a file.", metavar="EXPR")]
Follow = Annotated[Literal["tags", "commits", "head"] | None, _option(_ONE_OFF, "Default: tags.")]
Tags = Annotated[list[str] | None, _option(_ONE_OFF, "Tags to take; a leading ! excludes.", metavar="GLOB")]
History = Annotated[bool, _option(_ONE_OFF, "Keep every version in the database too.", "--history")]

Sources = Annotated[list[str] | None, _option(_EXTRACT, "Read only this source.", "--source", metavar="NAME")]
Strict = Annotated[bool, _option(_EXTRACT, "Publish nothing while any error is open.", "--strict")]
Prune = Annotated[bool, _option(_EXTRACT, "Remove the entities of what has left the config.", "--prune")]
Workers = Annotated[
    int | None, _option(_EXTRACT, "Parsing processes. Default: the CPU limit.", ge=1, metavar="N")
]

Until = Annotated[
    str | None, _option(_IMPORT, "Stop at this point.", metavar="POINT", autocompletion=complete_point)
]
AllowRemovals = Annotated[bool, _option(_IMPORT, "Approve removals past max_removed.", "--allow-removals")]
Adopt = Annotated[bool, _option(_IMPORT, "Take over documents that have our ids.", "--adopt")]
Reconcile = Annotated[bool, _option(_IMPORT, "Repair drift, or go back with --until.", "--reconcile")]
ReplaceLog = Annotated[
    str | None, _option(_IMPORT, "Switch to the log whose head has this digest.", metavar="DIGEST")
]
Pins = Annotated[
    list[str] | None,
    _option(
        _IMPORT, "Hold a source there, from now on.", "--pin", envvar="TAGLEDGER_PIN", metavar="SOURCE@TAG"
    ),
]
Unpins = Annotated[
    list[str] | None,
    _option(_IMPORT, "Let a source move on.", "--unpin", envvar="TAGLEDGER_UNPIN", metavar="SOURCE"),
]
BatchSize = Annotated[int, _option(_IMPORT, "Writes per batch.", ge=1, le=MAX_BATCH_WRITES, metavar="N")]
LeaseSeconds = Annotated[
    float, _option(_IMPORT, "How long a dead importer blocks the next.", ge=1, metavar="N")
]

Summary = Annotated[
    str | None,
    _option(_WATCH, "Write or post the result as JSON.", envvar="TAGLEDGER_SUMMARY", metavar="FILE_OR_URL"),
]
Metrics = Annotated[
    str | None,
    _option(
        _WATCH, "A Prometheus textfile or Pushgateway.", envvar="TAGLEDGER_METRICS", metavar="FILE_OR_URL"
    ),
]


def extract_command(
    repo: Repo = None,
    files: Files = None,
    collection: Collection = None,
    ids: Id = None,
    records: Records = None,
    follow: Follow = None,
    tags: Tags = None,
    history: History = False,
    sources: Sources = None,
    strict: Strict = False,
    prune: Prune = False,
    workers: Workers = None,
    dry_run: DryRun = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    cache: Cache = None,
    signing_key: SigningKey = None,
    trust: TrustFile = None,
    json: Json = False,
    log_format: LogFormat = "text",
    summary: Summary = None,
    metrics: Metrics = None,
) -> int:
    """Record what is new in git as one changelog.

    \b
    Examples:
      tagledger extract
      tagledger extract ../mime-db --files db.json --id '$key'
    """
    return _run("extract", locals())


def import_command(
    db: Database = None,
    until: Until = None,
    allow_removals: AllowRemovals = False,
    adopt: Adopt = False,
    reconcile: Reconcile = False,
    replace_log: ReplaceLog = None,
    pin: Pins = None,
    unpin: Unpins = None,
    batch_size: BatchSize = MAX_BATCH_WRITES,
    lease_seconds: LeaseSeconds = LEASE_SECONDS,
    dry_run: DryRun = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    trust: TrustFile = None,
    json: Json = False,
    log_format: LogFormat = "text",
    summary: Summary = None,
    metrics: Metrics = None,
) -> int:
    """Apply the pending changelogs to a database (default: sqlite:///tagledger.db).

    \b
    Examples:
      tagledger import --db mongodb://localhost/catalogue
      tagledger import --reconcile --until v1.2.0 --dry-run
    """
    return _run("import", locals())


def sync_command(
    repo: Repo = None,
    files: Files = None,
    collection: Collection = None,
    ids: Id = None,
    records: Records = None,
    follow: Follow = None,
    tags: Tags = None,
    history: History = False,
    sources: Sources = None,
    strict: Strict = False,
    prune: Prune = False,
    workers: Workers = None,
    db: Database = None,
    until: Until = None,
    allow_removals: AllowRemovals = False,
    adopt: Adopt = False,
    reconcile: Reconcile = False,
    replace_log: ReplaceLog = None,
    pin: Pins = None,
    unpin: Unpins = None,
    batch_size: BatchSize = MAX_BATCH_WRITES,
    lease_seconds: LeaseSeconds = LEASE_SECONDS,
    dry_run: DryRun = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    cache: Cache = None,
    signing_key: SigningKey = None,
    trust: TrustFile = None,
    json: Json = False,
    log_format: LogFormat = "text",
    summary: Summary = None,
    metrics: Metrics = None,
) -> int:
    """Extract, then import (default: into sqlite:///tagledger.db).

    \b
    Examples:
      tagledger sync --db mongodb://localhost/catalogue
      tagledger sync ../countries --files 'data/*.csv' --id code --follow commits
    """
    return _run("sync", locals())


def _run(command: str, given: dict[str, Any]) -> int:
    """`given` are the command's parameters, by name."""

    def named(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    job = Job(command, **named("config", "changelogs", "trust", "dry_run", "summary", "metrics"))
    return job.run(
        None if command == "import" else ExtractOptions(**named(*ExtractOptions._fields)),
        None if command == "extract" else ImportOptions(**named(*ImportOptions._fields)),
    )
