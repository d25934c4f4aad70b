"""The result of `check`: for a terminal, as a pull-request comment, and as GitHub's annotations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...shared.format.model import OPS, Problem, totals
from ...shared.queries.diff import tally
from ...shared.text import a_few, counted, printable
from . import markdown, render
from .summaries import MOST_LISTED
from .terminal import Style

if TYPE_CHECKING:
    from ...extractor.check.result import CheckResult

_MOST_PER_SECTION = 50
_ROOM_PER_SECTION = 8_000


class _Finding(NamedTuple):
    level: Literal["error", "warning", "notice"]
    text: str
    spot: str = ""
    # Set only for a file of the source that is checked.
    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.spot}: {self.text}" if self.spot else self.text


def _sections(result: "CheckResult", *, full: bool) -> dict[str, list[_Finding]]:
    """By title, the gravest first."""

    def placed(finding: _Finding, source: str) -> _Finding:
        if source == result.source:
            return finding
        return finding._replace(spot=f"{source} {finding.spot}".rstrip(), file="", line=None)

    def of(problem: Problem, *, mended: bool = False) -> _Finding:
        text = problem.text
        if mended:  # Its line is of the file as it was.
            return placed(_Finding("notice", text, problem.spot or problem.collection), problem.source)
        if problem.ids and problem.code != "missing-field":
            text = f"{text.rstrip('.')}. Not updated: {a_few(problem.ids)}"
        spot = problem.spot or problem.collection
        return placed(_Finding(problem.severity, text, spot, problem.file, problem.line), problem.source)

    sections = {
        "The importer would refuse": [
            _Finding("error", reason + (f" If that is intended, import with {option}." if option else ""))
            for reason, option in result.refusals
        ],
        "New errors": [of(problem) for problem in result.problems if problem.severity == "error"],
        "References that would dangle": [
            placed(_Finding("error", each.dangling.text, each.file, each.file), each.source)
            for each in result.dangling
        ],
        "New warnings": [of(problem) for problem in result.problems if problem.severity == "warning"],
        "Mended": [of(problem, mended=True) for problem in result.mended],
        "There before": [of(problem)._replace(level="notice") for problem in result.old_problems if full],
        "Notes": [_Finding("notice", note) for note in result.notes],
    }
    return {title: findings for title, findings in sections.items() if findings}


def verdict(result: "CheckResult") -> str:
    """It holds no data, so it is safe anywhere."""
    found = ["an import that would be refused"] if result.refusals else []
    found += [counted(result.new_errors, "new error")] if result.new_errors else []
    found += [counted(len(result.dangling), "dangling reference")] if result.dangling else []
    changes = counted(len(result.changes), "entity", "entities") if result.changes else "nothing"
    outcome = f"Found {' and '.join(found)}." if found else f"Sound: {changes} would change."
    old = counted(result.old_errors, "error was", "errors were")
    return f"{outcome} {old} there before, which --full lists." if result.old_errors else outcome


def _listed(findings: list[_Finding], room: int | None, most: int | None) -> list[str]:
    lines, _ = markdown.within((printable(str(finding)) for finding in findings[:most]), room)
    more = len(findings) - len(lines)
    return [*lines, f"… and {more:,} more, which --full lists."] if more else lines


def text_lines(result: "CheckResult", *, stat: bool, full: bool) -> Iterator[str]:
    """The findings come last, where the eye is when the output ends."""
    style = Style()
    yield style.yellow(f"{result.base} → {result.checked}")
    yield from render.stat_lines(tally(result.changes))
    if result.changes and not stat:
        yield ""
        yield from render.difference_lines(result.changes, style, full=full)
    paints = {"error": style.red, "warning": style.yellow, "notice": style.bold}
    for title, findings in reversed(_sections(result, full=full).items()):
        yield from ("", paints[findings[0].level](f"{title}:"))
        yield from (f"  {line}" for line in _listed(findings, None, None if full else _MOST_PER_SECTION))
    if not result.exit_code:
        yield from ("", style.green(verdict(result)))


def details(result: "CheckResult") -> list[str]:
    """They can quote what the mapping drops, so they are no part of any result. `extract` says them too."""
    quoted = [(problem, result.details.get(problem.key)) for problem in result.problems]
    return [f"Detail of {problem.spot or problem.source}: {detail}" for problem, detail in quoted if detail][
        :MOST_LISTED
    ]


def markdown_lines(result: "CheckResult", *, stat: bool, full: bool) -> list[str]:
    lines = [
        f"### tagledger check: {'failed' if result.exit_code else 'passed'}",
        "",
        markdown.code(f"{result.base} → {result.checked}"),
        "",
        verdict(result),
    ]
    for title, findings in _sections(result, full=full).items():
        listed = _listed(findings, *((None, None) if full else (_ROOM_PER_SECTION, _MOST_PER_SECTION)))
        lines += ["", f"#### {title}", *markdown.fenced(listed)]
    lines += ["", "#### Changes", *markdown.stat_table(tally(result.changes))]
    return markdown.with_changes(lines, [] if stat else result.changes, full=full)


def _escaped(text: str, special: str = "%") -> str:
    return printable(text).translate({ord(character): f"%{ord(character):02X}" for character in special})


def _annotation(title: str, finding: _Finding) -> str:
    known = {"file": finding.file, "line": finding.file and finding.line, "title": title}
    properties = ",".join(f"{key}={_escaped(str(value), '%:,')}" for key, value in known.items() if value)
    return f"::{finding.level} {properties}::{_escaped(str(finding))}"


def github_lines(result: "CheckResult", *, full: bool = False) -> Iterator[str]:
    """Every line is a command of ours, since the runner would look for one in any other."""
    for title, findings in _sections(result, full=full).items():
        yield from (_annotation(title, finding) for finding in findings)
    counts = totals(tally(result.changes))
    summary = f"{result.base} → {result.checked}: {', '.join(f'{counts[op]:,} {op}' for op in OPS)}."
    yield _annotation("tagledger check", _Finding("notice", f"{summary} {verdict(result)}"))
