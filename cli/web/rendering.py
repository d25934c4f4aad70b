"""The templates, which the report and the browser share. They escape everything that they are given."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, cast
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ...shared.format.model import OPS, RevisionHead, short_revision
from ...shared.queries.names import readable_name
from ...shared.queries.outline import Outline
from ...shared.text import counted, printable
from ..output.render import remark
from ..output.terminal import MARKS
from . import fields
from .githosts import GitHosts


def address(page: str, /, **values: object) -> str:
    """Relative, and with ids in the query: a browser would tidy `..` and `//` out of a path."""
    query = urlencode({key: value for key, value in values.items() if value not in (None, "")}, safe="/@:")
    return f"./{page}?{query}" if query else f"./{page}"


class Site:
    """What every page knows. A report is not `served`, and has no other pages to link to."""

    def __init__(self, outline: Outline, configured: Mapping[str, object], *, served: bool) -> None:
        self.outline = outline
        self.served = served
        self.git = GitHosts(outline.recorded_addresses, configured)

    def to(self, page: str, /, **values: object) -> str | None:
        return address(page, **values) if self.served else None

    def point_of(self, head: RevisionHead) -> str:
        return release.name if (release := self.outline.release_of(head)) else ""


class _Inline:
    """A style or script inside the page, with the digest by which its policy allows just that."""

    def __init__(self, name: str) -> None:
        text = files(str(__package__)).joinpath("templates", name).read_text("utf-8")
        self.text = Markup(text)
        self.digest = b64encode(hashlib.sha256(text.encode()).digest()).decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(str(__package__)),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    cast("dict[str, Any]", environment.filters).update(
        number="{:,}".format,
        counted=counted,
        printable=printable,
        short=short_revision,
        readable_name=readable_name,
    )
    cast("dict[str, Any]", environment.globals).update(
        OPS=OPS, MARKS=MARKS, fields=fields, remark=remark, inline=cache(_Inline)
    )
    return environment


def render(template: str, site: Site | None, **context: object) -> str:
    return _environment().get_template(f"{template}.html").render(site=site, **context)
