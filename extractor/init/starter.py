"""The commented config that `init` writes."""

import json
import re

from ...shared.format.model import short_revision
from ...shared.text import a_few, counted, printable, shortened
from .suggest import Suggestion


def _yaml(value: object) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z$][\w$/.-]*(://[\w/.:@-]+)?", value)
    return (
        str(value)
        if plain and str(value).lower() not in ("true", "false", "null")
        else json.dumps(value, ensure_ascii=False)
    )


def starter_config(suggestion: Suggestion, url: str) -> str:
    lines = [
        "# `tagledger sync` reads this file. `tagledger schema` describes every key.",
        "changelogs: changelogs",
        "",
        "sources:",
        f"  {_yaml(suggestion.source)}:",
        f"    url: {_yaml(url)}",
        f"    follow: {suggestion.follow}  # tags, commits or head",
        "    # token_file: token.txt  # for a private repository over HTTPS",
        "",
        "collections:",
    ]
    for item in suggestion.collections:
        found = f"{counted(item.entities, 'entity', 'entities')} at {short_revision(suggestion.revision)}"
        trouble = f", with {counted(item.problems, 'problem')}: check `id`" if item.problems else ""
        lines += [
            printable(
                f"  # {found}{trouble}. Fields: {a_few([shortened(name, 30) for name in item.fields], 6)}"
            ),
            f"  {_yaml(item.name)}:",
            *(f"    {key}: {_yaml(value)}" for key, value in item.keys.items()),
            "    # types: {price: decimal}  # also string, int, float, bool, date and datetime",
            "    # indexes: [name]",
            "    # history: true  # also keep every version in the database",
            "",
        ]
    return "\n".join(lines)
