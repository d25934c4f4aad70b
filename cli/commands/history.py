"""The commands `history` and `blame`, which show how one entity came to be as it is."""

from collections.abc import Iterator
from typing import Annotated

import typer
from msgspec import Raw

from ...shared.queries.history import EntityVersion, blame, read_history
from .. import options
from ..output import render
from ..output.terminal import Cell, Style, format_table, print_json, print_lines

EntityId = Annotated[str, typer.Argument(metavar="ID")]


def history_command(
    collection: options.CollectionName,
    entity_id: EntityId,
    at: options.At = None,
    full: options.Full = False,
    config: options.ConfigFile = None,
    changelogs: options.Changelogs = None,
    json: options.Json = False,
) -> int:
    """Show every version of an entity, newest first.

    \b
    Example:
      tagledger history mime_types text/css
    """
    versions = read_history(options.open_log(changelogs, config), collection, entity_id, at)[::-1]
    if json:
        entries = [
            {
                "op": version.change.op,
                **version.origin(),
                "doc": Raw(bytes(version.change.doc)) if version.difference.after else None,
                "fields": version.difference.fields(),
            }
            for version in versions
        ]
        print_json({"collection": collection, "id": entity_id, "versions": entries}, paged=True)
    else:
        print_lines(_format_versions(versions, full=full), paged=True)
    return 0


def _format_versions(versions: list[EntityVersion], *, full: bool) -> Iterator[str]:
    """Yield a paragraph for each version: its operation, revision and file, and its changed fields."""
    style = Style()
    for index, (run, change, difference) in enumerate(versions):
        if index:
            yield ""
        revision = render.format_revision(change.revision, run, style)
        action = f"action: {change.action}" if change.action else ""
        origin = "  ".join(filter(None, [difference.latest.file, action]))
        yield f"{style.ops[change.op](change.op)}  {revision}  {style.plain(origin)}".rstrip()
        yield from render.format_fields(difference, style, full=full)


def blame_command(
    collection: options.CollectionName,
    entity_id: EntityId,
    at: options.At = None,
    full: options.Full = False,
    config: options.ConfigFile = None,
    changelogs: options.Changelogs = None,
    json: options.Json = False,
) -> int:
    """Show the revision that last changed each field of an entity.

    \b
    Examples:
      tagledger blame mime_types text/css
      tagledger blame mime_types text/css --at v1.30.0
    """
    blames = blame(options.open_log(changelogs, config), collection, entity_id, at)
    if json:
        fields = [{"field": field, "value": value, **version.origin()} for field, value, version in blames]
        print_json({"collection": collection, "id": entity_id, "fields": fields}, paged=True)
        return 0
    style = Style()
    rows: list[list[Cell]] = []
    for field, value, version in blames:
        revision = version.change.revision
        text = render.format_value(value, full=full)
        rows.append([(revision.label, style.yellow), (revision.date[:10], style.dim), field, text])
    print_lines(format_table(rows, ["revision", "date", "field", "value"]), paged=True)
    return 0
