"""`compact`: many runs as one, and what is old as one starting state."""

from collections import defaultdict

from msgspec import structs

from ...shared.format.model import (
    HANDLER_READING,
    NO_FINDINGS,
    START,
    Change,
    Findings,
    Point,
    Problem,
    RevisionHead,
)
from ...shared.log.address import Address
from ...shared.log.storage import StrPath
from ...shared.progress import Progress, no_progress
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.points import Points
from .result import Confirm, RewriteResult
from .rewriting import Rewriting, Terms, opened_past


def compact(
    changelogs: Address = "changelogs",
    *,
    before: str | int | None = None,
    dry_run: bool = False,
    cache: StrPath | None = None,
    signing_key: StrPath | None = None,
    trust: StrPath | None = None,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> RewriteResult:
    """Pack all runs into one. With `before`, the versions that were overtaken before that POINT go."""
    with opened_past(changelogs, Terms.of(cache, dry_run, signing_key, trust, confirm, progress)) as past:
        log = past.log
        cut = START if before is None else Points(log).start_of(before)
        if past.extent.runs == 1 and all(revision.folded for revision in past.revisions[: cut.revisions]):
            return past.untouched()
        with past.rewriting("compact") as rewriting:
            rewriting.begin_with_everything()
            _starting_state(rewriting, cut)
            for section in past.sections("compacting"):
                if section.point > cut:
                    rewriting.repeat(section.point, section.revision, section.changes(), section.findings())
            return rewriting.publish()


def _starting_state(rewriting: Rewriting, cut: Point) -> None:
    """Each entity and open problem stays under its own revision, so that no document's `_origin` changes."""
    past = rewriting.past
    fold = Fold(Spool(past.terms.cache)).read(past.log.sections(until=cut))
    still_open, book = fold.ledger.findings()
    # By the identity of the revision, since two can be equal.
    changes: defaultdict[int, list[Change]] = defaultdict(list)
    problems: defaultdict[int, list[Problem]] = defaultdict(list)
    for change in fold.changes():
        changes[id(change.revision)].append(change)
    for opening in still_open.values():
        problems[id(opening.revision)].append(opening.problem)
    entries = fold.ledger.entries
    standing = {entry.revision.source: entry for entry in entries if not entry.revision.aside}
    for entry in entries:
        key, revision = id(entry.revision), entry.revision
        findings = Findings(problems[key], claims=list(book.notes()) if entry is entries[-1] else [])
        needed = standing.get(revision.source) is entry or _is_remembered(rewriting, revision)
        if needed or changes[key] or findings != NO_FINDINGS:
            rewriting.repeat(entry.point, structs.replace(revision, folded=True), changes[key], findings)


def _is_remembered(rewriting: Rewriting, revision: RevisionHead) -> bool:
    """A tag that the log forgot would be new to the next run. A handler replays the recorded heads."""
    cursor = rewriting.state.cursors.get(revision.source)
    replays_heads = cursor is not None and cursor.follow == "head" and HANDLER_READING in cursor.readings
    return (
        replays_heads
        or bool(revision.aside)
        or (revision.is_tag and bool(revision.commit) and not revision.rereads)
    )
