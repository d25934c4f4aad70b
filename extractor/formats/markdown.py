"""Markdown: the front matter's fields, and the rest as `body`."""

import re

from ...shared.records.fields import Record, is_mapping
from .base import Content, FormatError, Hints
from .toml import read_toml
from .yaml import read_yaml

_OPENING = re.compile(r"\s*?(---|\+\+\+)[ \t]*\n")
_CLOSINGS = {"---": re.compile(r"(?m)^(?:---|\.\.\.)[ \t]*$"), "+++": re.compile(r"(?m)^\+\+\+[ \t]*$")}


def read_markdown(text: str, hints: Hints) -> Content:
    text = text.replace("\r\n", "\n")
    opening = _OPENING.match(text)
    if not opening:
        return Content([{"body": _body(text)}])
    first_line = opening[0].count("\n") + 1
    closing = _CLOSINGS[opening[1]].search(text, opening.end())
    if not closing:
        raise FormatError(f"opens front matter with `{opening[1]}` and never closes it", first_line - 1)
    read_matter = read_yaml if opening[1] == "---" else read_toml
    matter = read_matter(text[opening.end() : closing.start()], hints, first_line)
    fields: Record | object = (
        matter.documents[0] if matter.documents and matter.documents[0] is not None else {}
    )
    if not is_mapping(fields):
        raise FormatError("has front matter that is not a mapping of fields", first_line)
    if "body" in fields:
        fields["_source_body"] = fields["body"]
    return Content([fields | {"body": _body(text[closing.end() :])}], flaws=matter.flaws)


def _body(text: str) -> str:
    return text.strip("\n")
