"""The closing summary of `import`."""

from typing import TYPE_CHECKING

from ...shared.format.model import label
from ...shared.text import counted
from .terminal import Cell, Style, table

if TYPE_CHECKING:
    from ...importer.result import ImportResult


def import_lines(result: "ImportResult") -> list[str]:
    start, end = result.start, result.position
    pending = (
        f" {counted(result.pending_runs, 'run is', 'runs are')} still pending." if result.pending_runs else ""
    )
    pins = [
        Style().plain(f"Pinned: {', '.join(label(pin.source, pin.revision) for pin in end.pins)}.")
    ] * bool(end.pins)
    if result.idle:
        return [Style().plain(f"Nothing to import: {result.database} is at run {end.run}.{pending}"), *pins]
    part = " (in part)" if result.inside_run else ""
    if result.reconciled:
        verb, done, what = "reconcile", "Reconciled", f"{result.database} with run {end.run}{part}"
    else:
        first = min(start.run + 1, end.run)
        runs = f"run {end.run}" if first == end.run else f"runs {first} to {end.run}"
        verb, done, what = "import", "Imported", f"{runs}{part} into {result.database}"
    headline = f"Dry run: would {verb} {what}." if result.dry_run else f"{done} {what}.{pending}"
    rows: list[list[Cell]] = [
        [name, counts["written"], counts["removed"]]
        for name, counts in result.as_json()["collections"].items()
    ]
    history = [f"History: {counted(result.history_rows, 'row')} changed."] if result.history_rows else []
    return [
        Style().bold(headline),
        *(table(rows, ["collection", "written", "removed"]) if rows else []),
        *history,
        *pins,
    ]
