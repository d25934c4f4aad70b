"""Markdown: the front matter's fields, and the rest as `body`."""

import json
import re

from ...shared.records.fields import Record, is_mapping
from ..problems import FileError
from .base import Content, Hints, line_at, quoted, text_of
from .json import parse_json
from .toml import parse_toml
from .yaml import parse_yaml

_OPENING = re.compile(
    r"(?i)\s*+(?:(?P<fence>---|\+\+\+|(?:`{3,}+|~{3,}+)(?= *toml\s))[ \t]*+(?P<language>[a-z]*+)[ \t]*+\n"
    r'|(?=\{\s*+"))'
)
_DEFAULT_LANGUAGES = {"---": "yaml", "+++": "toml"}
_PARSERS = {"yaml": parse_yaml, "yml": parse_yaml, "toml": parse_toml, "json": parse_json}


def read_markdown(data: bytes, hints: Hints) -> Content:
    text = text_of(data, hints)
    opening = _OPENING.match(text)
    if not opening:
        return Content([{"body": _body(text)}])
    first_line = line_at(text, opening.end())
    language, end, body_start = (_fenced if opening["fence"] else _bare_json)(text, opening)
    source = text[opening.end() : end]
    matter = _PARSERS[language](source, first_line) if source.strip() else Content([])
    fields: Record | object = (
        matter.documents[0] if matter.documents and matter.documents[0] is not None else {}
    )
    if not is_mapping(fields):
        raise FileError("syntax", "has front matter that is not a mapping of fields", first_line)
    if "body" in fields:
        fields["_source_body"] = fields["body"]
    return Content([fields | {"body": _body(text[body_start:])}], problems=matter.problems)


def _fenced(text: str, opening: re.Match[str]) -> tuple[str, int, int]:
    """The front matter's language, its end, and the start of the body."""
    fence, line = opening["fence"], line_at(text, opening.start("fence"))
    named = opening["language"].lower() or _DEFAULT_LANGUAGES[fence]
    if named not in _PARSERS:
        raise FileError(
            "syntax", "has front matter that is not YAML, TOML or JSON", line, detail=quoted(named)
        )
    ends = r"---|\.\.\." if fence == "---" else re.escape(fence)
    closing = re.compile(rf"(?m)^(?:{ends})[ \t]*$").search(text, opening.end())
    if not closing:
        raise FileError("syntax", f"opens front matter with `{fence[:3]}` and never closes it", line)
    return named, closing.start(), closing.end()


def _bare_json(text: str, opening: re.Match[str]) -> tuple[str, int, int]:
    """Only the standard library tells where a value ends. If it finds no end, our reader tells why."""
    try:
        end = json.JSONDecoder().raw_decode(text, opening.end())[1]
    except ValueError:
        end = len(text)
    return "json", end, end


def _body(text: str) -> str:
    """Without the blank lines around it. Spaces in its first and last line can have a meaning."""
    start = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
    end = text.find("\n", len(text.rstrip()))
    return text[start : end if end >= 0 else None] if text.strip() else ""
