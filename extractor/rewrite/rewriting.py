"""The one way to replace the past: append a base with the whole history, then delete what it supersedes."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from ...shared.errors import UsageError
from ...shared.format.model import (
    OPS,
    Base,
    Change,
    Findings,
    Op,
    Point,
    Redaction,
    RevisionHead,
    Rewriter,
    classify_change,
)
from ...shared.log.address import Address, open_storage
from ...shared.log.chain import Log
from ...shared.log.section import Section
from ...shared.log.signing import Signer
from ...shared.log.storage import StrPath
from ...shared.memory import relaxed_collector
from ...shared.progress import Progress
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.restore import fold_at, revisions
from ..run.extract import default_cache
from ..state.entities import State
from ..state.writer import ChangelogWriter, locked_log
from .result import Confirm, Extent, RewriteResult


class Terms(NamedTuple):
    cache: Path
    dry_run: bool
    signer: Signer | None
    confirm: Confirm | None
    progress: Progress

    @classmethod
    def of(
        cls,
        cache: StrPath | None,
        dry_run: bool,
        signing_key: StrPath | None,
        trust: StrPath | None,
        confirm: Confirm | None,
        progress: Progress,
    ) -> "Terms":
        folder = Path(cache or default_cache()).absolute()
        return cls(folder, dry_run, Signer.of(signing_key, trust), confirm, progress)


class Past:
    """The log as it is, locked and verified whole."""

    def __init__(self, log: Log, terms: Terms) -> None:
        if log.head is None:
            log.require_storage()
            raise UsageError(f"{log} has no changelog, so there is no past to replace. Check --changelogs.")
        log.verify()
        self.log, self.head, self.terms = log, log.head, terms
        self.revisions = [revision for _, revision in revisions(log)]
        changes = sum(sum(counts.values()) for each in self.revisions for counts in each.counts.values())
        self.extent = Extent(log.runs - log.first + 1, len(self.revisions), changes)

    def sections(self, task: str) -> Iterator[Section]:
        for done, section in enumerate(self.log.sections()):
            self.terms.progress(task, done, len(self.revisions))
            yield section

    def untouched(self) -> RewriteResult:
        return RewriteResult(self.extent, self.extent, self.terms.dry_run, idle=True)

    def _base(self, by: Rewriter) -> Base:
        log = self.log
        earlier = log.changelog(log.first).header.base
        digits = (Base.digits(log.changelog(run).digest) for run in range(log.first, log.runs + 1))
        return Base(by, (earlier.supersedes if earlier else "") + "".join(digits))

    @contextmanager
    def rewriting(self, by: Rewriter, added: Iterable[Redaction] = ()) -> Generator["Rewriting"]:
        """From an empty state. Nothing is published unless the block calls `publish`."""
        log, terms, fold = self.log, self.terms, Fold(Spool(self.terms.cache))
        state = State(fold, log.runs + 1, None, [*self.head.trailer.redactions, *added])
        writer = ChangelogWriter(log, self.head.header.log, state, fold, terms.signer, dry_run=terms.dry_run)
        with closing(writer):
            yield Rewriting(self, self._base(by), state, writer)


@contextmanager
def opened_past(changelogs: Address, terms: Terms) -> Generator[Past]:
    storage = open_storage(changelogs)
    Log(storage)  # Locking would make a folder that isn't there.
    with relaxed_collector(), locked_log(storage, dry_run=terms.dry_run, signer=terms.signer) as log:
        yield Past(log, terms)


class Rewriting:
    def __init__(self, past: Past, base: Base, state: State, writer: ChangelogWriter) -> None:
        self.past = past
        self.state = state
        self.writer = writer
        self._base = base
        self.result = RewriteResult(past.extent, Extent(1, 0, 0), past.terms.dry_run)

    def begin(self, collections: Iterable[str]) -> None:
        """`collections` are those whose past is to be repeated."""
        log, current = self.past.log, self.past.head.collections
        names = dict.fromkeys(collections)
        self.state.declare({name: current[name] for name in names if name in current})
        pruned = {name: found for name in names if name not in current and (found := log.last_settings(name))}
        self.writer.make_base(self._base, pruned)

    def begin_with_everything(self) -> None:
        head = self.past.head
        self.begin([*head.collections, *(name for each in self.past.revisions for name in each.counts)])
        for source, cursor in head.trailer.sources.items():
            self.state.move_cursor(source, cursor)

    def begin_revision(self, point: Point, revision: RevisionHead) -> None:
        self.state.begin(structs.replace(revision, first_at=revision.first_at or point))

    def repeat(
        self, point: Point, revision: RevisionHead, changes: Iterable[Change], findings: Findings
    ) -> None:
        self.begin_revision(point, revision)
        self.state.repeat(changes, findings)
        self.writer.add_revision(even_if_empty=True)

    def publish(self) -> RewriteResult:
        result, terms, trailer = self.result, self.past.terms, self.writer.summarise()
        result.after = Extent(1, trailer.revisions, sum(trailer.summary.values()))
        result.collections = self._difference()
        if not terms.dry_run:
            if terms.confirm:
                terms.confirm(result)
            self.writer.publish(trailer, even_if_empty=True)
            result.changelog = self.writer.result.changelog
            result.deleted = len(self.past.log.listed_again().clear_superseded())
        return result

    def _difference(self) -> dict[str, dict[Op, int]]:
        state, counts = self.state, defaultdict[str, Counter[Op | None]](Counter)
        for old in fold_at(self.past.log).changes():
            new = state.entities(old.collection).get(old.id)
            op = classify_change(old.doc, new and new.doc, moved=new is not None and new.place != old.place)
            counts[old.collection][op] += 1
        for name in state.settings:
            counts[name]["insert"] = state.size(name) - counts[name].total() + counts[name]["remove"]
        return {
            name: {op: each[op] for op in OPS} for name, each in counts.items() if any(each[op] for op in OPS)
        }
