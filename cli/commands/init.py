"""`init` and `schema`: help with writing a config."""

import os
from typing import Annotated

import typer

from ...shared.errors import UsageError
from ...shared.format.model import short_revision
from ...shared.text import a_few, counted, printable, shortened
from ..options import DEFAULT_CONFIG, Cache, ConfigFile, Json
from ..output.messages import say
from ..output.terminal import Cell, Style, json_bytes, print_json, print_lines, table

_SAMPLE_CHARACTERS = 160


def init_command(
    repo: Annotated[str, typer.Argument(metavar="REPO", help="A git URL or local path.")],
    force: Annotated[bool, typer.Option("--force", help="Overwrite the config.")] = False,
    config: ConfigFile = None,
    cache: Cache = None,
    json: Json = False,
) -> int:
    """Look at a repository, and write a commented config that works.

    \b
    Examples:
      tagledger init https://github.com/jshttp/mime-db
      tagledger init ../catalogue --config catalogue.yaml
    """
    from ...extractor.config.load import safe_name
    from ...extractor.init.starter import starter_config
    from ...extractor.init.suggest import suggest

    path = config or DEFAULT_CONFIG
    if path.exists() and not force:
        raise UsageError(
            f"{path} exists already. Name another file with --config, or overwrite it with --force."
        )
    suggestion = suggest(repo, cache)
    url = repo if "${" in repo else suggestion.url
    if url.startswith("/") and not os.path.isabs(repo):
        url = os.path.relpath(url, path.resolve().parent)
    has_neighbour = path.name != DEFAULT_CONFIG.name and (path.parent / DEFAULT_CONFIG).exists()
    log = (safe_name(path.stem) or suggestion.source) if has_neighbour else None
    path.write_text(starter_config(suggestion, url, log), encoding="utf-8")
    if "@" in repo and "@" not in url:
        say(
            "The URL's credentials were left out of the config. Give them with `token_file` or ${VAR}.",
            "warning",
        )
    for note in suggestion.notes:
        say(note, "warning")
    if json:
        found = {"collections": suggestion.collections, "lesser": suggestion.lesser}
        print_json({"config": str(path), "follow": suggestion.follow, **found})
        return 0
    rows: list[list[Cell]] = [
        [
            item.name,
            shortened(_listed(item.keys["files"])),
            item.keys.get("records", ""),
            _listed(item.keys["id"]),
            item.entities,
            item.problems,
        ]
        for item in suggestion.collections
    ]
    headline = (
        f"Wrote {path}, with {counted(len(rows), 'collection')} found at "
        f"{short_revision(suggestion.revision)}."
    )
    header = ["collection", "files", "records", "id", "entities", "problems"]
    next_step = f"Check it, then run `tagledger sync{f' --config {path}' if config else ''}`."
    samples = [
        shortened(printable(f"{item.name} {entity_id}: {json_bytes(record).decode()}"), _SAMPLE_CHARACTERS)
        for item in suggestion.collections
        for entity_id, record in item.sample.items()
    ]
    lesser = [item.name for item in suggestion.lesser]
    comments = [printable(f"Only as comments: {a_few(lesser)}.")] if lesser else []
    print_lines([Style().bold(headline), *table(rows, header), "", *samples, "", *comments, next_step])
    return 0


def _listed(value: str | list[str]) -> str:
    return value if isinstance(value, str) else ", ".join(value)


def schema_command() -> int:
    """Print the config's JSON Schema, for editors.

    \b
    Example:
      tagledger schema > tagledger.schema.json
    """
    import json

    from ...extractor.config.schema import Config

    print_lines([json.dumps(Config.model_json_schema(), indent=2)])
    return 0
