"""The commented config that `init` writes."""

import json
import re

from ...shared.format.model import short_revision
from ...shared.records.fields import is_list, is_mapping
from ...shared.text import a_few, counted, printable, shortened
from .suggest import Suggested, Suggestion

_PLAIN = re.compile(
    r"(?!(?i:true|false|null|yes|no|on|off|y|n)$)[A-Za-z_$][\w$/.-]*(://[\w/.:@-]*\w)?", re.ASCII
)


def _yaml(value: object) -> str:
    if is_list(value):
        return f"[{', '.join(map(_yaml, value))}]"
    if is_mapping(value):
        return f"{{ {', '.join(f'{_yaml(key)}: {_yaml(item)}' for key, item in value.items())} }}"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return _escaped(quoted)


def _escaped(text: str) -> str:
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in text)


def _comment(text: str) -> str:
    return "  # " + _escaped(printable(text))


def _keys(item: Suggested) -> list[str]:
    return [f"{_yaml(item.name)}:", *(f"  {key}: {_yaml(value)}" for key, value in item.keys.items())]


def starter_config(suggestion: Suggestion, url: str, log: str | None = None) -> str:
    """`log` names one of its own, for a config that shares its folder with another."""
    lines = [
        "# `tagledger sync` reads this file. `tagledger schema` describes every key.",
        *(
            [f"name: {_yaml(log)}", f"changelogs: {_yaml(f'changelogs-{log}')}"]
            if log
            else ["changelogs: changelogs"]
        ),
        "",
        "sources:",
        f"  {_yaml(suggestion.source)}:",
        f"    url: {_yaml(url)}",
        f"    follow: {suggestion.follow}  # tags, commits or head",
        "    # token_file: token.txt  # for a private repository over HTTPS",
        "",
        "# A collection can also have, for example:",
        "#   types: { price: decimal }  # also string, int, float, bool, date and datetime",
        "#   indexes: [name]",
        "#   history: true  # also keep every version in the database",
        "collections:",
    ]
    for item in suggestion.collections:
        found = f"{counted(item.entities, 'entity', 'entities')} at {short_revision(suggestion.revision)}"
        fields = a_few([shortened(name, 30) for name in item.fields], 6)
        lines += [_comment(f"{found}. Fields: {fields}"), *(f"  {line}" for line in _keys(item)), ""]
    for item in suggestion.lesser:
        about = f"Left out, with about {counted(item.entities, 'entity', 'entities')}: {item.reason}"
        lines += [_comment(f"# {about}"), *(f"  # {line}" for line in _keys(item)), ""]
    return "\n".join(lines)
