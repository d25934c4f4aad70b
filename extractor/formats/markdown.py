"""Markdown: the front matter's fields, and the rest as `body`."""

import re

from ...shared.records.fields import Record, is_mapping
from ..problems import FileError
from .base import Content, Hints, text_of
from .toml import parse_toml
from .yaml import parse_yaml

_OPENING = re.compile(r"\s*?(---|\+\+\+)[ \t]*\n")
_CLOSINGS = {"---": re.compile(r"(?m)^(?:---|\.\.\.)[ \t]*$"), "+++": re.compile(r"(?m)^\+\+\+[ \t]*$")}


def read_markdown(data: bytes, hints: Hints) -> Content:
    text = text_of(data, hints).replace("\r\n", "\n")
    opening = _OPENING.match(text)
    if not opening:
        return Content([{"body": _body(text)}])
    first_line = opening[0].count("\n") + 1
    closing = _CLOSINGS[opening[1]].search(text, opening.end())
    if not closing:
        raise FileError(
            "syntax", f"opens front matter with `{opening[1]}` and never closes it", first_line - 1
        )
    parse = parse_yaml if opening[1] == "---" else parse_toml
    matter = parse(text[opening.end() : closing.start()], first_line)
    fields: Record | object = (
        matter.documents[0] if matter.documents and matter.documents[0] is not None else {}
    )
    if not is_mapping(fields):
        raise FileError("syntax", "has front matter that is not a mapping of fields", first_line)
    if "body" in fields:
        fields["_source_body"] = fields["body"]
    return Content([fields | {"body": _body(text[closing.end() :])}], problems=matter.problems)


def _body(text: str) -> str:
    return text.strip("\n")
