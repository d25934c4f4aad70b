"""`history` and `blame`."""

from collections.abc import Iterator
from typing import Annotated

import typer
from msgspec import Raw

from ...shared.queries.history import Version, blame, history
from ..options import (
    At,
    Changelogs,
    CollectionName,
    ConfigFile,
    Full,
    Json,
    open_log,
)
from ..output import render
from ..output.terminal import Cell, Style, page, page_json, table

EntityId = Annotated[str, typer.Argument(metavar="ID")]


def history_command(
    collection: CollectionName,
    entity_id: EntityId,
    at: At = None,
    full: Full = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Show every version of an entity, newest first.

    \b
    Example:
      tagledger history mime_types text/css
    """
    log = open_log(changelogs, config)
    found = history(log, collection, entity_id, at)[::-1]
    if json:
        listed = [
            {
                "op": v.change.op,
                **v.origin(),
                "doc": v.difference.after and Raw(bytes(v.change.doc)),
                "fields": v.difference.fields(),
            }
            for v in found
        ]
        page_json({"collection": collection, "id": entity_id, "versions": listed})
    else:
        page(_history_lines(found, full))
    return 0


def _history_lines(found: list[Version], full: bool) -> Iterator[str]:
    style = Style()
    for number, (run, change, difference) in enumerate(found):
        where = "  ".join(
            filter(None, [difference.latest.file, change.action and f"action: {change.action}"])
        )
        if number:
            yield ""
        yield (
            f"{style.ops[change.op](change.op)}  {render.revision_line(change.revision, run, style)}  "
            f"{style.plain(where)}"
        ).rstrip()
        yield from render.field_lines(difference, style, full=full)


def blame_command(
    collection: CollectionName,
    entity_id: EntityId,
    at: At = None,
    full: Full = False,
    config: ConfigFile = None,
    changelogs: Changelogs = None,
    json: Json = False,
) -> int:
    """Show the revision that last changed each field of an entity.

    \b
    Examples:
      tagledger blame mime_types text/css
      tagledger blame mime_types text/css --at v1.30.0
    """
    log = open_log(changelogs, config)
    blamed = blame(log, collection, entity_id, at)
    if json:
        fields = [{"field": field, "value": value, **version.origin()} for field, value, version in blamed]
        page_json({"collection": collection, "id": entity_id, "fields": fields})
        return 0
    style = Style()
    rows: list[list[Cell]] = [
        [
            (v.change.revision.label, style.yellow),
            (v.change.revision.date[:10], style.dim),
            field,
            render.value_text(value, full=full),
        ]
        for field, value, v in blamed
    ]
    page(table(rows, ["revision", "date", "field", "value"]))
    return 0
