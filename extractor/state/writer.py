"""One run's hold on the log: the restored state, and the changelog that takes what is recorded."""

from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from msgspec import structs

from ...shared.errors import UsageError
from ...shared.format.model import FORMAT, OPS, Counts, Cursor, Header, RevisionHead, Trailer
from ...shared.log.chain import Log
from ...shared.log.draft import Draft
from ...shared.log.storage import Storage
from ...shared.records.settings import Settings, WriterKind, check_distinct
from ...shared.text import timestamp
from .entities import Recorder
from .restore import Restorer
from .result import ExtractResult

_PROBLEMS_IN_TRAILER = 20
_ACTIONS_PER_REVISION = 20
_WRITERS = {"mapping": "a mapping in the config", "handler": "a handler", "program": "a `record()` program"}


def log_name(log: Log, wanted: str | None) -> str:
    name = log.head.header.log if log.head else wanted or "default"
    if wanted and wanted != name:
        log.verify(log.runs)
        raise UsageError(
            f"The log in {log} is named `{name}`, not `{wanted}`, and a name is fixed from run 1. "
            "Restore the name, or use another changelog folder."
        )
    return name


@contextmanager
def open_ledger(
    storage: Storage, name: str | None, cache: Path | None, *, dry_run: bool
) -> Generator["Ledger"]:
    """Nothing is published unless the block calls `publish`."""
    with ExitStack() as cleanup:
        if not dry_run:
            cleanup.enter_context(storage.lock())
        yield Ledger(Log(storage, missing_ok=True), name, cache, cleanup, dry_run=dry_run)


class Ledger:
    def __init__(
        self, log: Log, name: str | None, cache: Path | None, cleanup: ExitStack, *, dry_run: bool
    ) -> None:
        self.log = log
        self.name = log_name(log, name)
        self.settings = dict(log.collections())
        self.cursors: dict[str, Cursor] = dict(log.head.trailer.sources) if log.head else {}
        self.result = ExtractResult(dry_run=dry_run)
        self._restorer = Restorer(log, cache)
        self._cleanup = cleanup
        self._declared_in_header: dict[str, Settings] = {}
        self._revisions = 0
        self._new_keys: set[str] = set()
        self._open_before: set[str] = set()

    @cached_property
    def recorder(self) -> Recorder:
        recorder = self._restorer.restore()
        self._open_before = set(recorder.problems)
        return recorder

    @cached_property
    def _draft(self) -> Draft:
        self._declared_in_header = dict(self.settings)
        parent = self.log.head.digest if self.log.head else None
        header = Header(FORMAT, self.name, self.log.runs + 1, timestamp(), parent, self.settings)
        draft = Draft(self.log.storage, header)
        self._cleanup.callback(draft.discard)
        return draft

    def declare(self, collection: str, settings: Settings) -> None:
        old = self.settings.get(collection, settings)
        if not self._may_take_over(collection, old.writer, settings.writer):
            advice = (
                ", or take it out of the config and run `extract --prune`" if old.writer != "program" else ""
            )
            raise UsageError(
                f"The collection `{collection}` is written by {_WRITERS[old.writer]}, and a collection has "
                f"one writer. Choose another name{advice}."
            )
        check_distinct(self.settings | {collection: settings})
        self.settings[collection] = settings

    def _may_take_over(self, collection: str, old: WriterKind, new: WriterKind) -> bool:
        """A mapping can follow a handler, since its first read replaces what the handler saved."""
        if old == new or (old, new) == ("handler", "mapping"):
            return True
        return old != "mapping" and not self.recorder.entities[collection]

    def close_revision(self, revision: RevisionHead, *, even_if_empty: bool) -> None:
        """Write out what the recorder has gathered for this revision."""
        changes, findings = self.recorder.take()
        if not (even_if_empty or changes or findings.problems or findings.resolved or findings.claims):
            return
        counts: dict[str, Counts] = {}
        for (collection, op), count in Counter(map(attrgetter("collection", "op"), changes)).items():
            counts.setdefault(collection, {})[op] = count
            self.result.collections[collection][op] += count
        for problem in findings.problems:
            if problem.key not in self._open_before and problem.key not in self._new_keys:
                self._new_keys.add(problem.key)
                self.result.collections[problem.collection]["problems"] += 1
        for key in findings.resolved:
            self._open_before.discard(key)
            if key not in self.recorder.problems:
                self._new_keys.discard(key)
        actions = list({change.action: None for change in changes if change.action})[:_ACTIONS_PER_REVISION]
        self.recorder.recall_revision(revision)
        self._revisions += 1
        if not self.result.dry_run:
            self._draft.add(structs.replace(revision, counts=counts, actions=actions), findings, changes)

    def summarise(self) -> Trailer:
        """Bring the result up to date with the state, and return the trailer that describes it."""
        recorder, result = self.recorder, self.result
        problems = sorted(recorder.problems.values(), key=lambda p: (p.severity, p.key not in self._new_keys))
        result.new_errors = sum(recorder.problems[key].severity == "error" for key in self._new_keys)
        trailer = Trailer(
            summary={op: result.total(op) for op in OPS},
            revisions=self._revisions,
            entities={name: len(recorder.entities[name]) for name in self.settings},
            held={name: len(held) for name in self.settings if (held := recorder.held(name))},
            sources=self.cursors,
            open=dict(Counter(problem.severity for problem in problems)),
            first_open=[structs.replace(problem, ids=[]) for problem in problems[:_PROBLEMS_IN_TRAILER]],
        )
        result.describe_state(trailer)
        return trailer

    def publish(self) -> None:
        trailer = self.summarise()
        if self.result.dry_run:
            return
        if self._revisions or self.settings != self.log.collections():
            draft = self._draft
            if self.settings != self._declared_in_header:
                trailer = structs.replace(trailer, collections=self.settings)
            draft.publish(trailer)
            self.result.changelog = Path(self.log.storage.locate(draft.name))
        self._restorer.save_if_worthwhile(self.recorder, self.log.runs + bool(self.result.changelog))
