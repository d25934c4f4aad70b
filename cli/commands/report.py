"""`report`: one self-contained HTML page about the log."""

from pathlib import Path
from typing import Annotated

import typer

from ...shared.queries.overview import overview
from ..options import Changelogs, ConfigFile, Json, open_log
from ..output.terminal import Style, print_json, print_lines


def report_command(
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: report.html.")] = None,
    recent: Annotated[
        int, typer.Option(ge=0, metavar="N", help="How many of the newest changes it holds.")
    ] = 2000,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Write one HTML page with charts, open problems and searchable recent changes.

    With --json and no --out, print the page's data instead.

    \b
    Example:
      tagledger report --out report.html
    """
    from ..web.data import report_data
    from ..web.page import report_page

    data = report_data(overview(open_log(changelogs, config), recent))
    if json and out is None:
        print_json(data)
        return 0
    out = out or Path("report.html")
    out.write_bytes(report_page(data))
    if json:
        print_json({"report": str(out)})
    else:
        print_lines([Style().plain(f"Wrote {out}.")])
    return 0
