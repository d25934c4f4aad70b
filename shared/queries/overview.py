"""A whole log at a glance. Its size is bounded, however many changes the log has."""

from collections import deque
from typing import NamedTuple

from ..format.model import Change, RevisionHead
from ..log.chain import Log
from ..records.spool import Spool
from ..state.fold import Fold
from .diff import Difference, between
from .problems import ProblemHistory, problem_histories
from .status import LogStatus, log_status


class Overview(NamedTuple):
    status: LogStatus
    revisions: list[RevisionHead]
    open_problems: list[ProblemHistory]
    # Newest first, each with what it did to its entity.
    changes: list[tuple[Change, Difference]]


def overview(log: Log, recent: int) -> Overview:
    fold = Fold(Spool())
    newest: deque[tuple[Change | None, Change]] = deque(maxlen=recent)
    revisions: list[RevisionHead] = []
    for section in log.sections():
        revisions.append(section.revision)
        for change in section.changes():
            newest.append((fold.entities[change.collection].get(change.id), change))
            change.doc = fold.spool.keep(change.doc)
            fold.add(change)
    status = log_status(log)
    changes = [(change, found) for before, change in reversed(newest) if (found := between(before, change))]
    return Overview(status, revisions, problem_histories(log) if status.trailer.open else [], changes)
