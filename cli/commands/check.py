"""`check`: its options."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..options import DEFAULT_CONFIG, Cache, Changelogs, ConfigFile, Database, Json
from ..output.messages import say, watching
from ..output.terminal import print_json, print_lines


def check_command(
    repo: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A checkout. Default: a local source's folder, else this one."),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="The source, among several.")] = None,
    ref: Annotated[
        str | None, typer.Option("--ref", metavar="REF", help="Check this, and not the working tree.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Compare with this. Default: the log, else the newest release."),
    ] = None,
    tag: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tag that it would get. Default: unreleased.")
    ] = None,
    config_only: Annotated[
        bool, typer.Option("--config-only", help="Preview an edit to the config, with no checkout.")
    ] = False,
    output: Annotated[
        Literal["text", "markdown", "github"],
        typer.Option("--format", help="markdown fits a comment, and github gives annotations."),
    ] = "text",
    stat: Annotated[bool, typer.Option("--stat", help="Only the counts and the findings.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Shorten nothing, and list old problems too.")] = False,
    db: Database = None,
    workers: Annotated[
        int | None, typer.Option(ge=1, metavar="N", help="Parsing processes. Default: the CPU limit.")
    ] = None,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    cache: Cache = None,
    json: Json = False,
) -> int:
    """Show what tagging the working tree would change, and what would go wrong.

    \b
    Examples:
      tagledger check
      tagledger check --base origin/main --format markdown
    """
    from ..jobs.checking import check
    from ..output import check_summary

    with watching() as progress:
        result = check(
            config or DEFAULT_CONFIG,
            repo=repo,
            source=source,
            ref=ref,
            base=base,
            tag=tag,
            config_only=config_only,
            changelogs=changelogs,
            db=db,
            cache=cache,
            workers=workers,
            progress=progress,
        )
    if json:
        print_json({key: value for key, value in result.as_json().items() if not (stat and key == "changes")})
    elif output == "github":
        print_lines(check_summary.github_lines(result, full=full))
    else:
        lines = check_summary.markdown_lines if output == "markdown" else check_summary.text_lines
        print_lines(lines(result, stat=stat, full=full))
    for line in check_summary.details(result) if output == "text" and not json else ():
        say(line)
    if result.exit_code:
        say(check_summary.verdict(result), "error")
    return result.exit_code
