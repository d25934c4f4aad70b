"""`report`: one self-contained HTML page about the log."""

from pathlib import Path
from typing import Annotated

import typer

from ...shared.queries.overview import overview
from ..options import Changelogs, ConfigFile, Json, complete_point, open_log
from ..output.terminal import Style, print_json, print_lines


def report_command(
    first: Annotated[
        str | None,
        typer.Argument(metavar="A", autocompletion=complete_point, help="Only what came after this point."),
    ] = None,
    second: Annotated[
        str, typer.Argument(metavar="B", autocompletion=complete_point, help="Only up to this point.")
    ] = "head",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: report.html.")] = None,
    recent: Annotated[
        int, typer.Option(ge=0, metavar="N", help="How many of the newest changes, by date, it holds.")
    ] = 2000,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Write one HTML page with charts, open problems and searchable recent changes.

    With --json and no --out, print the page's data instead.

    \b
    Examples:
      tagledger report --out report.html
      tagledger report v1.52.0 v1.54.0
    """
    from ..web.data import report_data

    found = overview(open_log(changelogs, config), recent, first, second)
    if json and out is None:
        print_json(report_data(found))
        return 0
    from ..web.configured import source_addresses
    from ..web.page import report_page

    out = out or Path("report.html")
    out.write_bytes(report_page(found, source_addresses(changelogs, config)))
    if json:
        print_json({"report": str(out)})
    else:
        print_lines([Style().plain(f"Wrote {out}.")])
    return 0
