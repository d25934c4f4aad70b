"""Building a log's `Summary` from its revisions, and judging whether each source's data has arrived."""

from collections import defaultdict
from copy import deepcopy

from msgspec import Struct, structs

from ..format.model import MAX_LISTED_IDS, NO_FINDINGS, Findings, Point, Problem
from ..text import shorten
from .entry import LedgerEntry
from .summary import OpenError, SourceStatus, Summary

# Every import reads the summary that is stored with the position, so that summary has to stay small.
_MAX_STORED_ERRORS = 200
_MAX_ERROR_LENGTH = 300


class _ErrorCounts(Struct):
    """The open errors of one source in one collection, counted by what they keep back."""

    errors: int = 0
    # The unreadable files that hold several entities.
    unreadable_lists: int = 0
    # The unreadable files that hold no entity, since they have never supplied a record.
    unreadable_new_files: int = 0
    held_entities: int = 0


class Summariser:
    """A builder that brings a summary up to date, one revision at a time."""

    def __init__(self, start: Summary | None = None) -> None:
        """Begin with a copy of `start`, or else with the summary of an empty log."""
        self.summary = deepcopy(start) or Summary()
        # The counts by source and collection. A collection is listed only while it has open errors.
        self._error_counts: defaultdict[str, dict[str, _ErrorCounts]] = defaultdict(dict)
        for error in self.summary.errors.values():
            self._count(error, 1)

    def add(self, entry: LedgerEntry) -> None:
        """Update the summary with the next revision."""
        summary, revision = self.summary, entry.revision
        summary.revisions += 1
        for name, growth in revision.growth.items():
            summary.entities[name] = summary.entities.get(name, 0) + growth
            summary.changes[name] = summary.changes.get(name, 0) + sum(revision.counts[name].values())
        status = self._status(revision.source)
        for name, several_per_file in entry.supplied_collections.items():
            status.supplied_collections[name] = several_per_file or status.supplied_collections.get(
                name, False
            )
        if entry.findings != NO_FINDINGS:
            self._add_findings(entry.findings)
        if revision.kind is None:
            status.revision = revision.rereads or revision.revision
            status.commit = revision.commit
            self._update_readiness(revision.source, revision.first_at or entry.point)
        elif entry.ends_source:
            del summary.sources[revision.source]

    def _status(self, source: str) -> SourceStatus:
        """Return the status of a source, and add the source to the summary if it is new."""
        if source not in self.summary.sources:
            self.summary.sources[source] = SourceStatus()
        return self.summary.sources[source]

    def _add_findings(self, findings: Findings) -> None:
        """Update the open errors, and note the collections to which a source has supplied a claim."""
        errors = self.summary.errors
        problems = {problem.key: problem for problem in findings.problems}
        for key in [*findings.resolved, *problems]:
            if key in errors:
                self._count(errors.pop(key), -1)
        for key, problem in problems.items():
            if problem.severity == "error":
                errors[key] = _summarise_error(problem)
                self._count(errors[key], 1)
        # A record that loses to another source's record makes no change, but it has arrived all the same.
        for note in findings.claims:
            for claim in note.claims or ():
                if claim.doc:
                    self._status(claim.source).supplied_collections.setdefault(note.collection, False)

    def _count(self, error: OpenError, step: int) -> None:
        """Add an error to the counts if `step` is 1, or take it out of them if `step` is -1."""
        by_collection = self._error_counts[error.source]
        counts = by_collection.setdefault(error.collection, _ErrorCounts())
        counts.errors += step
        if not error.tag:  # An error among one tag's own entities says nothing about later tags.
            counts.held_entities += step * error.held
            if error.is_unreadable and error.held > 1:
                counts.unreadable_lists += step
            elif error.is_unreadable and error.held == 0:
                counts.unreadable_new_files += step
        if not counts.errors:
            del by_collection[error.collection]

    def _update_readiness(self, source: str, point: Point) -> None:
        """Record whether the source's data has begun to arrive, and whether it is complete at this point."""
        status, by_collection = self._status(source), self._error_counts[source]
        # The source must have supplied a record to some collection, and to each that has errors.
        if status.supplied_collections and by_collection.keys() <= status.supplied_collections.keys():
            status.has_begun = True
            if not any(self._keeps_data_back(status, name, counts) for name, counts in by_collection.items()):
                status.complete_at = point.number

    def _keeps_data_back(self, status: SourceStatus, collection: str, counts: _ErrorCounts) -> bool:
        """Return whether errors hold a whole collection, or make a file of several records unreadable.

        A broken file with one record counts only as one bad record. A file that has never been readable is
        assumed to have several records if another file of the source has.
        """
        holds_all = counts.held_entities >= max(1, self.summary.entities.get(collection, 0))
        new_file_is_a_list = counts.unreadable_new_files > 0 and status.supplied_collections[collection]
        return holds_all or counts.unreadable_lists > 0 or new_file_is_a_list


def _summarise_error(problem: Problem) -> OpenError:
    is_lost_field = problem.code == "missing-field"
    # A problem that holds more entities than it can list is as bad as a broken file.
    is_unreadable = problem.is_unreadable or len(problem.ids) >= MAX_LISTED_IDS
    return OpenError(
        problem.source,
        problem.collection,
        shorten(str(problem), _MAX_ERROR_LENGTH),
        problem.tag,
        is_unreadable,
        held=0 if is_lost_field else len(problem.ids),
        lost_field=problem.field if is_lost_field else "",
    )


def truncate_errors(summary: Summary) -> Summary:
    """Return the summary with no more errors than a position may store.

    The errors about unreadable files and lost fields are the first to be kept.
    """
    if len(summary.errors) <= _MAX_STORED_ERRORS:
        return summary
    ranked = sorted(
        summary.errors.items(), key=lambda item: not (item[1].is_unreadable or item[1].lost_field)
    )
    truncated = structs.replace(summary, errors=dict(ranked[:_MAX_STORED_ERRORS]))
    truncated.errors_truncated = True
    return truncated
