"""The report's data, script and style as one page."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from string import Template
from typing import Any

from ..output.terminal import json_bytes


def report_page(data: dict[str, Any]) -> bytes:
    page, script, style = (
        files(str(__package__)).joinpath(f"report.{kind}").read_text("utf-8")
        for kind in ("html", "js", "css")
    )
    script_hash = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Without `<`, no record can end the element that holds the data.
    inert = json_bytes(data).decode().replace("<", "\\u003c")
    return Template(page).substitute(script=script, script_hash=script_hash, style=style, data=inert).encode()
