"""Results as Markdown. Data stands only in code, where it can't be markup, a link, a mention or a command."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...shared.format.model import OPS, Counts
from ...shared.queries.diff import Difference
from ...shared.text import printable
from .render import difference_lines
from .terminal import Paint, Style

# GitHub refuses a comment of more than 65,536 characters.
MOST_CHARACTERS = 60_000
_INDENTED_MARK = re.compile(r"^( +)([+-])(?= )")


class Unstyled(Style):
    """Whatever the terminal and FORCE_COLOR say."""

    def _paint(self, code: int) -> Paint:
        return printable


def _backticks(texts: Iterable[str], least: int) -> str:
    """More in a row than any of the texts has."""
    return "`" * max([least, *(len(run) + 1 for text in texts for run in re.findall("`+", text))])


def code(text: str) -> str:
    ticks = _backticks([text], 1)
    padding = " " if len(ticks) > 1 or not text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def fenced(lines: Sequence[str], language: str = "text") -> list[str]:
    fence = _backticks(lines, 3)
    return ["", fence + language, *map(printable, lines), fence]


def within(lines: Iterable[str], room: int | None) -> tuple[list[str], bool]:
    """The first lines that fit, and whether those are all."""
    taken: list[str] = []
    for line in lines:
        if room is not None and (room := room - len(line.encode()) - 1) < 0:
            return taken, False
        taken.append(line)
    return taken, True


def stat_table(counts: Mapping[str, Counts]) -> list[str]:
    if not counts:
        return ["", "No changes."]
    rows = [[code(name), *(f"{each[op]:,}" for op in OPS)] for name, each in counts.items()]
    return ["", *(f"| {' | '.join(row)} |" for row in (["collection", *OPS], ["---", *["--:"] * 4], *rows))]


def _diff_lines(differences: Iterable[Difference], *, full: bool) -> Iterator[str]:
    """A `diff` block colours a line by its first character."""
    lines = difference_lines(differences, Unstyled(), full=full)
    return (_INDENTED_MARK.sub(r"\2\1", line) for line in lines)


def with_changes(head: list[str], differences: Sequence[Difference], *, full: bool) -> list[str]:
    """The head, and as many changes as a comment has room for."""
    room = None if full else MOST_CHARACTERS - sum(len(line.encode()) + 1 for line in head)
    lines, whole = within(_diff_lines(differences, full=full), room)
    cut = [] if whole else ["", "The rest is left out, so that this fits a comment. `--full` prints it all."]
    return [*head, *(fenced(lines, "diff") if lines else []), *cut]
