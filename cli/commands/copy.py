"""`copy`."""

from dataclasses import asdict
from typing import Annotated

import typer

from ...shared.state.copying import copy_log
from ...shared.text import counted
from ..options import DryRun, Json, LogFormat, TrustFile
from ..output.messages import say, watching
from ..output.terminal import Style, print_json, print_lines


def copy_command(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A log's folder, or its bucket's URL.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="Empty, or an earlier copy.")],
    trust: TrustFile = None,
    dry_run: DryRun = False,
    json: Json = False,
    log_format: LogFormat = "text",
) -> int:
    """Verify and copy the changelogs that another folder or bucket lacks.

    \b
    Examples:
      tagledger copy changelogs s3://your-bucket/tagledger
      tagledger copy s3://your-bucket/tagledger backup --trust key.pub
    """
    with watching() as progress:
        result = copy_log(source, target, trust=trust, dry_run=dry_run, progress=progress)
    files = f"{counted(len(result.copied), 'file')} ({counted(result.bytes, 'byte')})"
    if not result.copied:
        line = f"Nothing to copy: {target} has all of {source}"
    else:
        line = f"{'Dry run: would copy' if dry_run else 'Copied'} {files} to {target}"
    if json:
        print_json(asdict(result))
    else:
        print_lines([Style().plain(f"{line}, up to run {result.run}.")])
    for note in result.notes:
        say(note, "warning")
    return 0
