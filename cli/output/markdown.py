"""Formats changes as Markdown, for release notes and pull-request comments.

Data appears only in code spans and code blocks, where it can't be markup, a link, a mention or a command.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from ...shared.format.model import OPS, Counts
from ...shared.queries.diff import Difference
from ...shared.text import escape_controls
from .render import format_differences
from .terminal import Style

# GitHub refuses a comment of more than 65,536 characters.
_MAX_COMMENT_BYTES = 60_000
_INDENTED_SIGN = re.compile(r"^( +)([+-])(?= )")


def _make_delimiter(texts: Iterable[str], min_length: int) -> str:
    """Return a row of backticks that is longer than any in the texts, so that no text can close it."""
    return "`" * max([min_length, *(len(ticks) + 1 for text in texts for ticks in re.findall("`+", text))])


def format_code_span(text: str) -> str:
    delimiter = _make_delimiter([text], 1)
    padding = " " if len(delimiter) > 1 or not text else ""
    return f"{delimiter}{padding}{escape_controls(text)}{padding}{delimiter}"


def format_code_block(lines: Sequence[str], language: str = "text") -> list[str]:
    """Return a blank line, and then the lines in a fenced code block."""
    fence = _make_delimiter(lines, 3)
    return ["", fence + language, *map(escape_controls, lines), fence]


def truncate_lines(lines: Iterable[str], max_bytes: int | None) -> tuple[list[str], bool]:
    """Return the first lines that fit in `max_bytes` (None: no limit), and whether all lines fit."""
    kept: list[str] = []
    for line in lines:
        if max_bytes is not None:
            max_bytes -= len(line.encode()) + 1
            if max_bytes < 0:
                return kept, False
        kept.append(line)
    return kept, True


def format_count_table(by_collection: Mapping[str, Counts]) -> list[str]:
    """Return a blank line, and then a table of each collection's inserts, updates, moves and removals."""
    if not by_collection:
        return ["", "No changes."]
    rows = [["collection", *OPS], ["---", *["--:"] * len(OPS)]]
    for name, counts in by_collection.items():
        rows.append([format_code_span(name), *(f"{counts[op]:,}" for op in OPS)])
    return ["", *(f"| {' | '.join(row)} |" for row in rows)]


def format_comment(header: list[str], differences: Sequence[Difference], *, full: bool) -> list[str]:
    """Return the header's lines and a `diff` block, which is cut to fit a GitHub comment unless `full`."""
    max_bytes = None if full else _MAX_COMMENT_BYTES - sum(len(line.encode()) + 1 for line in header)
    # Each `+` and `-` moves to the start of its line, since a `diff` block colours by the first character.
    text_lines = format_differences(differences, Style(plain=True), full=full)
    diff_lines, is_complete = truncate_lines((_INDENTED_SIGN.sub(r"\2\1", s) for s in text_lines), max_bytes)
    lines = list(header)
    if diff_lines:
        lines += format_code_block(diff_lines, "diff")
    if not is_complete:
        lines += ["", "The rest is left out, so that this fits a comment. `--full` prints it all."]
    return lines
