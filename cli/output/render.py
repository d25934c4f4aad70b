"""Changes as text, field by field."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import UNSET

from ...shared.format.model import OPS, Counts, RevisionHead, short_revision, totals
from ...shared.queries.diff import Difference
from ...shared.text import a_few, shortened
from .terminal import MARKS, Cell, Style, json_bytes, table

_ASIDES = {
    "late": "older tag; the state stays",
    "deleted": "tag deleted",
    "gone": "tag deleted",
    "pruned": "pruned",
    "carried": "carried over",
}
_MOST_CHARACTERS = 160
_CONTEXT_CHARACTERS = 30


def value_text(value: Any, *, full: bool) -> str:
    text = json_bytes(value).decode()
    return text if full else shortened(text, _MOST_CHARACTERS)


def pair_text(old: Any, new: Any, *, full: bool) -> tuple[str, str]:
    """Long values are cut so that the place where they start to differ stays in view."""
    before, after = value_text(old, full=True), value_text(new, full=True)
    if full or max(len(before), len(after)) <= _MOST_CHARACTERS:
        return before, after
    alike = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
    start = max(0, alike - _CONTEXT_CHARACTERS)
    lead = "…" if start else ""
    return shortened(lead + before[start:], _MOST_CHARACTERS), shortened(
        lead + after[start:], _MOST_CHARACTERS
    )


def field_lines(difference: Difference, style: Style, *, full: bool) -> Iterator[str]:
    before, after = difference.before, difference.after
    if before and after and (before.owner, before.file) != (after.owner, after.file):
        yield style.dim(
            f"    moved from {before.owner + ':' if before.owner != after.owner else ''}{before.file}"
        )
    for delta in difference.fields():
        if delta.old is UNSET:
            yield style.green(f"    + {delta.field}: {value_text(delta.new, full=full)}")
        elif delta.new is UNSET:
            yield style.red(f"    - {delta.field}: {value_text(delta.old, full=full)}")
        else:
            old, new = pair_text(delta.old, delta.new, full=full)
            name = style.plain(f"    ~ {delta.field}:")
            if len(delta.field) + len(old) + len(new) < 90:
                yield f"{name} {style.red(old)} → {style.green(new)}"
            else:
                yield from (name, style.red(f"        - {old}"), style.green(f"        + {new}"))


def difference_lines(differences: Iterable[Difference], style: Style, *, full: bool) -> Iterator[str]:
    action = ""
    for difference in differences:
        if difference.action and difference.action != action:
            yield style.cyan(f"action: {difference.action}")
        action = difference.action
        mark = style.ops[difference.op](f"{MARKS[difference.op]} {difference.collection}")
        yield f"{mark} {style.bold(difference.id)}  {style.dim(difference.latest.file)}".rstrip()
        yield from field_lines(difference, style, full=full)


def stat_lines(counts: Mapping[str, Counts]) -> list[str]:
    rows: list[list[Cell]] = [[name, *(each[op] for op in OPS)] for name, each in counts.items()]
    return table(rows, ["collection", *OPS]) if rows else ["No changes."]


def count_cells(counts: Counts, style: Style) -> list[tuple[str, Any]]:
    return [(f"{MARKS[op]}{counts[op]:,}" if counts.get(op) else "", style.ops[op]) for op in OPS]


def remark(revision: RevisionHead) -> str:
    if revision.rereads:
        return f"config or hook edited; {short_revision(revision.rereads)} read again"
    return _ASIDES[revision.aside] if revision.aside else a_few(revision.actions, 3)


def revision_line(revision: RevisionHead, run: int, style: Style) -> str:
    commit = revision.commit[:10] if revision.commit and revision.is_tag else ""
    details = "  ".join(
        filter(
            None,
            [
                commit,
                revision.date[:10],
                f"run {run}",
                (remark(revision) if revision.aside or revision.rereads else ""),
            ],
        )
    )
    return f"{style.yellow(revision.label)}  {style.dim(details)}"


def revision_json(revision: RevisionHead) -> dict[str, Any]:
    fields = msgspec.structs.asdict(revision)
    fields["rereads"] = revision.rereads or None
    return fields | {"collections": fields.pop("counts")} | totals(revision.counts)
