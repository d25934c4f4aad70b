"""The closing summary of `extract`, and the open problems that `status` lists too."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ...shared.format.model import OPS, Problem, Severity
from ...shared.text import a_few, counted
from .messages import say
from .terminal import Cell, Style, table

if TYPE_CHECKING:
    from ...extractor.state.result import ExtractResult

MOST_LISTED = 5


def open_problems(counts: Mapping[Severity, int]) -> str:
    return " and ".join(counted(count, f"open {severity}") for severity, count in sorted(counts.items()))


def first_problems(
    problems: Sequence[Problem], counts: Mapping[Severity, int], word: Callable[[Problem], str] = str
) -> list[tuple[Severity, str]]:
    lines: list[tuple[Severity, str]] = [(p.severity, word(p)) for p in problems[:MOST_LISTED]]
    if (more := sum(counts.values()) - len(lines)) > 0:
        lines.append((problems[-1].severity, f"… and {more:,} more. `tagledger problems` lists them all."))
    return lines


def extract_lines(result: "ExtractResult") -> list[str]:
    style = Style()
    revisions = counted(result.revisions, "revision")
    if result.changelog:
        headline = f"Wrote {result.changelog} from {revisions}."
    elif result.dry_run and result.revisions:
        headline = f"Dry run: read {revisions}, and wrote nothing."
    else:
        headline = "Nothing was recorded." if result.failures else "Nothing new to record."
    if not (result.changelog or (result.dry_run and result.revisions)):
        return [headline]
    header = ["collection", "processed", *OPS, "problems", "entities", "held"]
    rows: list[list[Cell]] = [
        [name, *(counts[column] for column in header[1:])]
        for name, counts in result.as_json()["collections"].items()
    ]
    return [style.bold(headline), *(table(rows, header) if rows else [])]


def say_extract_findings(result: "ExtractResult") -> None:
    for note in result.notes[:MOST_LISTED]:
        say(note)
    if len(result.notes) > MOST_LISTED:
        say(f"… and {len(result.notes) - MOST_LISTED:,} more notes, which --json lists.")
    # The first new error is the verdict, which comes last.
    listed = first_problems(result.first_open, result.open, result.in_full)
    for severity, line in listed[1:] if result.new_errors and not result.failures else listed:
        say(line, severity if result.new_errors else "warning")
    if len(result.failures) > 1:
        for source, error in result.failures.items():
            say(f"Source {source} failed. {error}", "error")


def extract_verdict(result: "ExtractResult") -> str | None:
    if len(result.failures) > 1:
        return f"{len(result.failures)} sources failed: {a_few(result.failures, 20)}. Any others were read."
    if result.failures:
        ((source, error),) = result.failures.items()
        return f"Source {source} failed. {error}"
    if result.new_errors:
        held = sum(result.held.values())
        kept = f", {counted(held, 'entity', 'entities')} held" if held else ""
        rest = "" if result.dry_run else "; the rest is recorded"
        return (
            f"{result.in_full(result.first_open[0])} "
            f"({counted(result.new_errors, 'new error')}{kept}{rest}). See `tagledger problems`."
        )
    return None
