"""The changelog writer: what the state has recorded -> the next changelog, and the run's counts."""

from collections import Counter
from collections.abc import Generator
from contextlib import closing, contextmanager, nullcontext
from operator import attrgetter
from pathlib import Path

from msgspec import structs

from ...shared.failpoints import failpoint
from ...shared.format.model import FORMAT, OPS, Base, Counts, Cursor, Findings, Header, Point, Trailer
from ...shared.log.chain import FILE_NAME, Log
from ...shared.log.draft import Draft
from ...shared.log.overlay import Overlay
from ...shared.log.signing import Signer
from ...shared.log.storage import NameTakenError, Storage
from ...shared.log.trusting import require_own_head
from ...shared.records.settings import Settings
from ...shared.records.spool import Spool
from ...shared.state.entry import Entry, Feeding
from ...shared.state.fold import Fold
from ...shared.state.restore import fold_at
from ...shared.state.upkeep import clear_checkpoints, next_checkpoint
from ...shared.text import timestamp
from .entities import State
from .result import ExtractResult

_PROBLEMS_IN_TRAILER = 20
_ACTIONS_PER_REVISION = 20


@contextmanager
def locked_log(storage: Storage, *, dry_run: bool, signer: Signer | None) -> Generator[Log]:
    """The log, ready to be appended to."""
    with nullcontext() if dry_run else storage.lock():
        log = Log(storage, missing_ok=True)
        if signer or not dry_run:
            require_own_head(log, signer)
        if not dry_run:
            log.clear_superseded()
        yield log


@contextmanager
def next_run(
    storage: Storage, name: str | None, cache: Path | None, *, dry_run: bool, signer: Signer | None = None
) -> Generator[tuple[State, "ChangelogWriter"]]:
    """Lock the log, and restore its state. Nothing is published unless the block calls `publish`."""
    failpoint("extract.before-lock")
    with locked_log(storage, dry_run=dry_run, signer=signer) as log:
        name, fold = log.name(name), fold_at(log, spool=Spool(cache))
        state = State(fold, log.runs + 1, log.head, log.redactions)
        with closing(ChangelogWriter(log, name, state, fold, signer, dry_run=dry_run)) as writer:
            yield state, writer


def _require_not_superseded(log: Log, draft: Draft) -> None:
    """A writer can sleep while its run's name is taken, superseded and deleted, and then find it free."""
    if any(map(FILE_NAME.fullmatch, log.storage.names(draft.name) or ())):
        now, run = log.listed_again(), draft.header.run
        if run < now.first and not now.has_superseded(run, draft.digest):
            log.storage.delete(draft.name)
            raise NameTakenError(now.locate(now.first))


def _lasting(cursors: dict[str, Cursor]) -> object:
    """What is worth a changelog of its own: without it, `status` would be wrong or every run read afresh."""
    return {source: (cursor.readings, cursor.left_out) for source, cursor in cursors.items()}


class ChangelogWriter:
    def __init__(
        self, log: Log, name: str, state: State, fold: Fold, signer: Signer | None, *, dry_run: bool
    ) -> None:
        self.log = log
        self.result = ExtractResult(dry_run=dry_run)
        self._name = name
        self._state = state
        self._fold = fold
        self._signer = signer
        # A dry run leaves its changelog on an overlay, for the importer to plan with.
        self._writes = not dry_run or isinstance(log.storage, Overlay)
        self._draft: Draft | None = None
        self._revisions = 0
        self._counted: set[str] = set()
        self._base: Base | None = None
        self._pruned: dict[str, Settings] = {}

    def make_base(self, base: Base, pruned: dict[str, Settings]) -> None:
        """Before the first revision. `pruned` are the collections that only earlier points have."""
        self._base, self._pruned = base, pruned

    def close(self) -> None:
        if self._draft:
            self._draft.discard()

    def _begun(self) -> Draft:
        """The header waits for the first revision, by when most settings are declared."""
        if self._draft is None:
            parent = self.log.head.digest if self.log.head else None
            settings = self._pruned | dict(self._state.settings)
            header = Header(FORMAT, self._name, self.log.runs + 1, timestamp(), parent, settings, self._base)
            self._draft = Draft(self.log.storage, header, self._signer)
        return self._draft

    def add_revision(self, *, even_if_empty: bool) -> None:
        """Write out the revision that the state has gathered."""
        failpoint("extract.before-revision")
        revision, changes, findings = self._state.take()
        if not (even_if_empty or changes or findings.problems or findings.resolved or findings.claims):
            return
        counts: dict[str, Counts] = {}
        for (collection, op), count in Counter(map(attrgetter("collection", "op"), changes)).items():
            counts.setdefault(collection, {})[op] = count
            self.result.collections[collection][op] += count
        self._count_problems(findings)
        actions = list({change.action: None for change in changes if change.action})[:_ACTIONS_PER_REVISION]
        self._revisions += 1
        if self._writes:
            draft, revision = self._begun(), structs.replace(revision, counts=counts, actions=actions)
            draft.add(revision, findings, changes)
            entry = Entry(Point(draft.header.run, self._revisions), revision, findings, draft.header.created)
            Feeding(entry).see(changes)
            self._fold.ledger.fields.see(changes)
            self._fold.ledger.entries.append(entry)

    def _count_problems(self, findings: Findings) -> None:
        self._counted.difference_update(findings.resolved)
        for problem in findings.problems:
            if self._state.is_new(problem.key) and problem.key not in self._counted:
                self._counted.add(problem.key)
                self.result.collections[problem.collection]["problems"] += 1

    def summarise(self) -> Trailer:
        """Bring the result up to date with the state, and return the trailer that describes it."""
        state, result = self._state, self.result
        problems = sorted(state.problems.values(), key=lambda p: (p.severity, not state.is_new(p.key)))
        result.new_errors = sum(p.severity == "error" and state.is_new(p.key) for p in problems)
        trailer = Trailer(
            summary={op: result.total(op) for op in OPS},
            revisions=self._revisions,
            entities={name: state.size(name) for name in state.settings},
            held={name: held for name in state.settings if (held := state.count_held(name))},
            sources=dict(state.cursors),
            redactions=state.redactions,
            first=self.log.runs + 1 if self._base else self.log.first,
            open=dict(Counter(problem.severity for problem in problems)),
            first_open=[
                structs.replace(problem, ids=[], marks=[]) for problem in problems[:_PROBLEMS_IN_TRAILER]
            ],
        )
        result.describe_state(trailer)
        result.details = {p.key: detail for p in trailer.first_open if (detail := state.detail(p.key))}
        return trailer

    def publish(self, trailer: Trailer, *, even_if_empty: bool = False) -> None:
        """A run with nothing to record writes nothing."""
        settings = dict(self._state.settings)
        learnt = _lasting(trailer.sources) != _lasting(self.log.cursors)
        is_news = self._revisions or learnt or settings != self.log.collections()
        if self._writes and (is_news or even_if_empty):
            draft = self._begun()
            end = Point(draft.header.run, self._revisions)
            for entry in self._fold.ledger.entries:
                if entry.point.run == end.run and entry.revision.aside == "pruned":
                    entry.ends_source = entry.revision.source not in trailer.sources
            collections = None if settings == draft.header.collections else settings
            if self.result.dry_run:
                standing = self.log.checkpoint and self.log.checkpoint.note
                draft.publish(structs.replace(trailer, collections=collections, checkpoint=standing))
                return
            checkpoint = next_checkpoint(self.log, self._fold, end, settings, trailer.first, draft.size)
            draft.publish(structs.replace(trailer, collections=collections, checkpoint=checkpoint))
            _require_not_superseded(self.log, draft)
            clear_checkpoints(self.log, checkpoint)
            location = self.log.storage.locate(draft.name)
            self.result.changelog = location if self.log.storage.remote else Path(location)
