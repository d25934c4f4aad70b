"""`rebuild`, `redact` and `compact`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...shared.errors import RefusedError, UsageError
from ...shared.text import counted
from ..options import (
    DEFAULT_CONFIG,
    Cache,
    Changelogs,
    CollectionName,
    ConfigFile,
    DryRun,
    Json,
    LogFormat,
    SigningKey,
    TrustFile,
    complete_point,
    locate,
)
from ..output.messages import Modes, say, watching
from ..output.render import stat_lines
from ..output.terminal import Style, print_json, print_lines, table

if TYPE_CHECKING:
    from ...extractor.rewrite.result import RewriteResult

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask. It is needed without a terminal.")]


def rebuild_command(
    prune: Annotated[
        bool, typer.Option("--prune", help="Drop what has left the config, and its past.")
    ] = False,
    workers: Annotated[int | None, typer.Option(ge=1, metavar="N", help="Parsing processes.")] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    cache: Cache = None,
    signing_key: SigningKey = None,
    trust: TrustFile = None,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Read all history again under today's config, and replace the log's past with it.

    \b
    Examples:
      tagledger rebuild --dry-run
      tagledger rebuild --yes
    """
    from ...extractor.rewrite.rebuild import rebuild

    work = partial(rebuild, config or DEFAULT_CONFIG, changelogs=changelogs, prune=prune, workers=workers)
    return _run(work, yes, dry_run, cache, signing_key, trust)


def redact_command(
    collection: CollectionName,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="ID", help="This entity. Repeatable.")
    ] = None,
    fields: Annotated[
        list[str] | None, typer.Option("--field", metavar="A.B", help="This dotted field. Repeatable.")
    ] = None,
    even_if_absent: Annotated[
        bool, typer.Option("--even-if-absent", help="Although the log has no such id or field.")
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    cache: Cache = None,
    signing_key: SigningKey = None,
    trust: TrustFile = None,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Erase entities or fields from every version, for good.

    \b
    Examples:
      tagledger redact teas --field supplier.token --dry-run
      tagledger redact customers --id c-1041 --yes
    """
    from ...extractor.rewrite.redact import redact

    work = partial(
        redact,
        locate(changelogs, config).storage,
        collection,
        ids=ids or [],
        fields=fields or [],
        even_if_absent=even_if_absent,
    )
    return _run(work, yes, dry_run, cache, signing_key, trust)


def compact_command(
    before: Annotated[
        str | None,
        typer.Option(
            metavar="POINT", autocompletion=complete_point, help="Fold what is older into one state."
        ),
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    cache: Cache = None,
    signing_key: SigningKey = None,
    trust: TrustFile = None,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Pack all runs into one changelog.

    \b
    Examples:
      tagledger compact --yes
      tagledger compact --before 2025-01-01 --dry-run
    """
    from ...extractor.rewrite.compact import compact

    work = partial(compact, locate(changelogs, config).storage, before=before)
    return _run(work, yes, dry_run, cache, signing_key, trust)


def _run(
    work: Callable[..., "RewriteResult"],
    yes: bool,
    dry_run: bool,
    cache: Path | None,
    key: Path | None,
    trust: Path | None,
) -> int:
    if not (yes or dry_run or sys.stdin.isatty()):
        raise UsageError(
            "This replaces the log's past, for good. See what it would do with --dry-run, then add --yes."
        )
    with watching() as progress:
        confirm = None if yes else _confirm
        result = work(
            dry_run=dry_run, cache=cache, signing_key=key, trust=trust, confirm=confirm, progress=progress
        )
    if Modes.json_output:
        print_json(result.as_json() | {"exit_code": result.exit_code})
    else:
        print_lines([Style().bold(_headline(result)), *([] if result.idle else _details(result))])
    for note in result.notes:
        say(note)
    for finding in result.findings:
        say(finding, "error")
    return result.exit_code


def _headline(result: "RewriteResult") -> str:
    runs = counted(result.before.runs, "run")
    if result.idle:
        return "Nothing to do: the log is like that already."
    return (
        f"Wrote {result.changelog} in place of {runs}."
        if result.changelog
        else f"Dry run: would replace {runs}."
    )


def _details(result: "RewriteResult") -> list[str]:
    extents = {"before": result.before, "after": result.after}
    lines = table(
        [[name, *vars(each).values()] for name, each in extents.items()], ["", *vars(result.before)]
    )
    if not result.collections:
        return [*lines, "The entities at the head stay the same."]
    return [*lines, "", "The entities at the head change:", *stat_lines(result.collections)]


def _confirm(result: "RewriteResult") -> None:
    print("", *_details(result), *map(Style(sys.stderr).plain, result.findings), sep="\n", file=sys.stderr)
    print(
        f"Replace {counted(result.before.runs, 'run')} with this, for good? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RefusedError("Nothing was changed.")
