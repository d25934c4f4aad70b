"""Formats revisions, counts of changes, and the differences between entities as text.

Long values are shortened, unless a function's argument `full` is true.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import UNSET

from ...shared.format.model import OPS, Counts, RevisionHeader, short_revision, sum_counts
from ...shared.queries.diff import Difference
from ...shared.text import format_list, shorten
from .terminal import OP_SYMBOLS, Style, Styler, encode_json, format_table

# The note that is shown for each value of a revision's `kind`.
_REVISION_KIND_NOTES = {
    "late": "older tag; the state stays",
    "deleted": "tag deleted",
    "gone": "tag deleted",
    "pruned": "pruned",
    "carried": "carried over",
}
_MAX_VALUE_CHARACTERS = 160
# How much of two long values is shown before the first character in which they differ.
_CONTEXT_CHARACTERS = 30


def format_value(value: Any, *, full: bool) -> str:
    """Return a field's value as one line of JSON."""
    text = encode_json(value).decode()
    return text if full else shorten(text, _MAX_VALUE_CHARACTERS)


def format_value_pair(old: Any, new: Any, *, full: bool) -> tuple[str, str]:
    """Return a field's old and new value as JSON. Long values are cut around their first difference."""
    before, after = format_value(old, full=True), format_value(new, full=True)
    if full or max(len(before), len(after)) <= _MAX_VALUE_CHARACTERS:
        return before, after
    first_difference = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
    if first_difference > _CONTEXT_CHARACTERS:
        start = first_difference - _CONTEXT_CHARACTERS
        before, after = f"…{before[start:]}", f"…{after[start:]}"
    return shorten(before, _MAX_VALUE_CHARACTERS), shorten(after, _MAX_VALUE_CHARACTERS)


def format_fields(difference: Difference, style: Style, *, full: bool) -> Iterator[str]:
    """Yield indented lines for one entity: where it moved from, and each added, removed or changed field."""
    before, after = difference.before, difference.after
    # A change's `owner` is the source that supplies the entity.
    if before and after and (before.owner, before.file) != (after.owner, after.file):
        old_source = f"{before.owner}:" if before.owner != after.owner else ""
        yield style.dim(f"    moved from {old_source}{before.file}")
    for delta in difference.fields():
        if delta.old is UNSET:
            yield style.green(f"    + {delta.field}: {format_value(delta.new, full=full)}")
        elif delta.new is UNSET:
            yield style.red(f"    - {delta.field}: {format_value(delta.old, full=full)}")
        else:
            old, new = format_value_pair(delta.old, delta.new, full=full)
            name = style.plain(f"    ~ {delta.field}:")
            # Both values go on one line if that line stays short.
            if len(delta.field) + len(old) + len(new) < 90:
                yield f"{name} {style.red(old)} → {style.green(new)}"
            else:
                yield from (name, style.red(f"        - {old}"), style.green(f"        + {new}"))


def format_differences(differences: Iterable[Difference], style: Style, *, full: bool) -> Iterator[str]:
    """Yield a heading and the field lines for each entity, and an action's name where its changes begin."""
    previous_action = ""
    for difference in differences:
        if difference.action and difference.action != previous_action:
            yield style.cyan(f"action: {difference.action}")
        previous_action = difference.action
        prefix = style.ops[difference.op](f"{OP_SYMBOLS[difference.op]} {difference.collection}")
        yield f"{prefix} {style.bold(difference.id)}  {style.dim(difference.latest.file)}".rstrip()
        yield from format_fields(difference, style, full=full)


def format_count_table(by_collection: Mapping[str, Counts]) -> list[str]:
    """Return a table of each collection's inserts, updates, moves and removals, or "No changes."."""
    rows = [[name, *(counts[op] for op in OPS)] for name, counts in by_collection.items()]
    return format_table(rows, ["collection", *OPS]) if rows else ["No changes."]


def format_count_cells(counts: Counts, style: Style) -> list[tuple[str, Styler]]:
    """Return a table cell such as `+12` for each operation. The cell is empty where the count is zero."""
    return [(f"{OP_SYMBOLS[op]}{counts[op]:,}" if counts.get(op) else "", style.ops[op]) for op in OPS]


def format_revision_note(revision: RevisionHeader) -> str:
    """Return what is unusual about a revision, such as "tag deleted", or else its first few actions."""
    if revision.rereads:
        return f"config or hook edited; {short_revision(revision.rereads)} read again"
    return _REVISION_KIND_NOTES[revision.kind] if revision.kind else format_list(revision.actions, 3)


def format_tag_commit(revision: RevisionHeader) -> str:
    """Return a tag's abbreviated commit, or "" for a revision that is named by its commit or has none."""
    return revision.commit[:10] if revision.commit and revision.is_tag else ""


def format_revision(revision: RevisionHeader, run: int, style: Style) -> str:
    """Return one line with a revision's name, commit, date and run, and anything unusual about it."""
    details = [format_tag_commit(revision), revision.date[:10], f"run {run}"]
    if revision.kind or revision.rereads:
        details.append(format_revision_note(revision))
    return f"{style.yellow(revision.label)}  {style.dim('  '.join(filter(None, details)))}"


def revision_to_json(revision: RevisionHeader) -> dict[str, Any]:
    """Return a revision as `log --json` and `show --json` print it, with its counts also as totals.

    `aside` is the revision's kind. `rereads` names the revision that an edit read again, and `first_at` is
    the revision's point from before a rewrite.
    """
    return {
        "source": revision.source,
        "revision": revision.revision,
        "commit": revision.commit,
        "date": revision.date,
        "aside": revision.kind,
        "rereads": revision.rereads or None,
        "actions": revision.actions,
        "first_at": revision.first_at,
        "folded": revision.folded,
        "collections": revision.counts,
        **sum_counts(revision.counts),
    }
