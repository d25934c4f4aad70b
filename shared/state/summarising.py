"""Revisions -> a Summary: what the log adds up to, and whose data an error keeps back."""

from collections import defaultdict
from copy import deepcopy
from itertools import islice
from typing import get_args

from msgspec import Struct, structs

from ..format.model import MAX_LISTED_IDS, NO_FINDINGS, FileCode, Findings, Point, Problem
from ..text import shortened
from .entry import Entry
from .summary import Arrival, OpenError, Summary

# The problems after which nothing of a file, or of a handler's revision, is recorded.
_UNREAD_CODES = {*get_args(FileCode), "handler"}
_ROW_CAUSES = ("the row ", "the line ", "has no usable id", "`")
# Every run reads the position, so it has to stay small.
_MOST_ERRORS = 200
_LONGEST_TEXT = 300


class _Trouble(Struct):
    """One source's open errors in one collection, counted."""

    errors: int = 0
    # Unread files that hold several entities, and those that have never given one.
    unread_lists: int = 0
    unread_new: int = 0
    held: int = 0


class Summariser:
    def __init__(self, start: Summary | None = None) -> None:
        self.summary = deepcopy(start) or Summary()
        self._troubles: defaultdict[str, dict[str, _Trouble]] = defaultdict(dict)
        for error in self.summary.errors.values():
            self._count(error, 1)

    def add(self, entry: Entry) -> None:
        summary, revision = self.summary, entry.revision
        summary.revisions += 1
        for name, grown in revision.growth.items():
            summary.entities[name] = summary.entities.get(name, 0) + grown
            summary.changes[name] = summary.changes.get(name, 0) + sum(revision.counts[name].values())
        arrival = self._arrival(revision.source)
        for name, several in entry.fed.items():
            arrival.fed[name] = several or arrival.fed.get(name, False)
        if entry.findings != NO_FINDINGS:
            self._add_findings(entry.findings)
        if revision.aside is None:
            arrival.revision, arrival.commit = revision.rereads or revision.revision, revision.commit
            self._judge(revision.source, revision.first_at or entry.point)
        elif entry.ends_source:
            del summary.sources[revision.source]

    def _arrival(self, source: str) -> Arrival:
        return self.summary.sources.get(source) or self.summary.sources.setdefault(source, Arrival())

    def _add_findings(self, findings: Findings) -> None:
        errors = self.summary.errors
        for key in [*findings.resolved, *(problem.key for problem in findings.problems)]:
            if key in errors:
                self._count(errors.pop(key), -1)
        for key, problem in {problem.key: problem for problem in findings.problems}.items():
            if problem.severity == "error":
                errors[key] = _open_error(problem)
                self._count(errors[key], 1)
        # A record that loses to another source's has arrived all the same.
        for note in findings.claims:
            for claim in note.claims or ():
                if claim.doc:
                    self._arrival(claim.source).fed.setdefault(note.collection, False)

    def _count(self, error: OpenError, step: int) -> None:
        troubles = self._troubles[error.source]
        trouble = troubles.setdefault(error.collection, _Trouble())
        trouble.errors += step
        if not error.tag:  # An error among one tag's own entities says nothing of later tags.
            trouble.unread_lists += step * (error.unread and error.held > 1)
            trouble.unread_new += step * (error.unread and not error.held)
            trouble.held += step * error.held
        if not trouble.errors:
            del troubles[error.collection]

    def _judge(self, source: str, point: Point) -> None:
        arrival, troubles = self._arrival(source), self._troubles[source]
        if arrival.fed and troubles.keys() <= arrival.fed.keys():
            arrival.begun = True
            if not any(self._keeps_back(arrival, name, trouble) for name, trouble in troubles.items()):
                arrival.whole_at = point.number

    def _keeps_back(self, arrival: Arrival, collection: str, trouble: _Trouble) -> bool:
        """A broken file of one record is one bad record. A new file is taken to be like the others."""
        holds_all = trouble.held >= max(1, self.summary.entities.get(collection, 0))
        return holds_all or trouble.unread_lists > 0 or (trouble.unread_new > 0 and arrival.fed[collection])


def _open_error(problem: Problem) -> OpenError:
    lost = problem.code == "missing-field"
    unread = problem.code in _UNREAD_CODES if problem.code else not _is_of_one_record(problem)
    return OpenError(
        problem.source,
        problem.collection,
        shortened(str(problem), _LONGEST_TEXT),
        problem.tag,
        # One that holds more entities than it can list is as bad as a broken file.
        unread=unread or len(problem.ids) >= MAX_LISTED_IDS,
        held=0 if lost else len(problem.ids),
        lost_field=problem.field if lost else "",
    )


def _is_of_one_record(problem: Problem) -> bool:
    """Release 1.0.0 wrote no codes. It named the record, or gave a row's line as it did a syntax error's."""
    return problem.record is not None or bool(problem.line and problem.cause.startswith(_ROW_CAUSES))


def abridged(summary: Summary) -> Summary:
    """As a position keeps it. Errors that keep whole files back come first."""
    if len(summary.errors) <= _MOST_ERRORS:
        return summary
    ranked = sorted(summary.errors.items(), key=lambda item: not (item[1].unread or item[1].lost_field))
    return structs.replace(summary, errors=dict(islice(ranked, _MOST_ERRORS)), abridged=True)
