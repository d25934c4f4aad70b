"""The log as a database with pins sees it, which is without a pinned source's later revisions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from msgspec import structs

from ...shared.errors import RefusedError, UsageError
from ...shared.format.model import START, Change, Point, RevisionHeader, format_label
from ...shared.log.chain import Log
from ...shared.log.changelog import Section
from ...shared.records.settings import Settings
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.ledger import Ledger
from ...shared.state.restore import fold_at, read_revisions
from ...shared.state.summary import Summary
from ...shared.text import pluralize
from ..bookkeeping.position import Pin, Position
from ..stores.base import Store
from .choosing import are_same_pins, locate_pin
from .contested import shared_entities
from .orphaned import OrphanedData


class VisibleState(NamedTuple):
    """What a view of the log adds up to: its revisions, each live entity's last change, and the totals."""

    ledger: Ledger
    entities: list[Change]
    summary: Summary


class PinnedView:
    """The log up to `target`, with each pinned source cut off at its pin. Without pins it is the plain log.

    A new view hides every revision of a pinned source, which is right for the pending revisions of an
    incremental import. `read_state` first finds the pins in the log, and from then on the view shows each
    pinned source up to its pin. That call also refreshes the statistics in `pins`.
    """

    def __init__(self, log: Log, target: Point, pins: list[Pin]) -> None:
        self._log = log
        self.target = target
        self.pins = pins
        # The pinned sources whose revision the log no longer has, and what the database has of them.
        self.orphaned_sources: list[str] = []
        self.orphaned: OrphanedData | None = None
        # For each pinned source, the point of its last visible revision, and that of its first hidden one.
        self._last_visible = dict.fromkeys((pin.source for pin in pins), START)
        self._first_hidden: dict[str, Point] = {}
        # Whether each of a pinned source's `carried` revisions is visible. Those hold data that `rebuild`
        # copied from the old log. They come first in the new log, so their points don't tell.
        self._carried_is_visible: dict[Point, bool] = {}

    def sections(self, after: Point) -> Iterator[Section]:
        """Yield the visible revisions between `after` and the target."""
        for section in self._log.sections(after, self.target):
            # A source without a pin has no entry, so all of its revisions are visible.
            last_visible = self._last_visible.get(section.revision.source, section.point)
            if self._is_visible(section.point, last_visible):
                yield section

    def _is_visible(self, point: Point, last_visible: Point) -> bool:
        return self._carried_is_visible.get(point, point <= last_visible)

    def hidden_sources(self, section: Section) -> set[str]:
        """Return the pinned sources whose changes in another source's visible revision must be left out.

        When a source gives up an id, its revision records the claim that wins next. That can be a record
        which a pinned source made after its pin.
        """
        past_their_pins = {source for source, point in self._first_hidden.items() if point < section.point}
        return past_their_pins - {section.revision.source}

    def collections(self, position: Position) -> dict[str, Settings]:
        """Return the target's collections, and any pruned ones that a pinned source wrote to."""
        collections = dict(self._log.collections(self.target))
        for name in chain.from_iterable(pin.collections for pin in self.pins):
            known = collections.get(name) or position.data.collections.get(name)
            if settings := known or self._log.last_settings(name):
                collections[name] = settings
        return collections

    def allows_incremental_import(self, position: Position) -> bool:
        """Whether an import may just apply the unpinned sources' new revisions, and needs no reconcile."""
        if not are_same_pins(self.pins, position.pins):
            return False
        if not self.pins:
            return True
        # A truncated summary can't be carried on, and no point of the log gives that of a pinned state.
        if position.data.summary.errors_truncated:
            return False
        sections = self._log.sections(position.point, self.target)
        return not any(_affects_pin(section, pin) for section in sections for pin in self.pins)

    def read_state(self, store: Store, position: Position) -> VisibleState:
        """Read the whole view, for a reconcile of the database that stands at `position`."""
        if not self.pins:
            fold = fold_at(self._log, self.target)
            return VisibleState(fold.ledger, list(fold.live_changes(use_spool=True)), fold.ledger.summary())
        all_revisions = dict(read_revisions(self._log))
        for pin in self.pins:
            self._locate(pin, all_revisions)
        shared = self._find_shared_collections(all_revisions)
        fold = Fold(Spool()).read(self.sections(START))
        summary = fold.ledger.summary()
        kept = self._keep_orphaned_data(store, position, summary)
        entities = [change for change in chain(fold.live_changes(), kept) if change.collection not in shared]
        if shared:
            entities += self._read_shared_entities(shared, kept, all_revisions)
            self._discount_hidden_changes(shared, summary)
        by_collection = Counter(change.collection for change in entities)
        summary.entities = dict.fromkeys(summary.entities, 0) | by_collection
        by_source = Counter(change.owner for change in entities)
        self.pins = [structs.replace(pin, entities=by_source[pin.source]) for pin in self.pins]
        return VisibleState(fold.ledger, entities, summary)

    def _locate(self, pin: Pin, all_revisions: dict[Point, RevisionHeader]) -> None:
        """Find the pin in the log, and note which revisions of its source are visible.

        A pin that the log no longer has is noted as orphaned. One after the target raises UsageError.
        """
        end = locate_pin(pin, {point: rev for point, rev in all_revisions.items() if point <= self.target})
        if end is None:
            if locate_pin(pin, all_revisions):
                raise UsageError(f"{pin.label} lies after the point of --until. Name a later one.")
            self.orphaned_sources.append(pin.source)
            self._first_hidden[pin.source] = START
            return
        self._last_visible[pin.source] = end
        own = {point: rev for point, rev in all_revisions.items() if rev.source == pin.source}
        read = {point: rev for point, rev in own.items() if rev.kind != "carried"}
        if later := [point for point in read if point > end]:
            self._first_hidden[pin.source] = min(later)
        # A carried revision is visible if the first reading of its commit is. Failing that, its date decides.
        by_commit = {rev.commit: point <= end for point, rev in reversed(read.items()) if rev.commit}
        for point in own.keys() - read.keys():
            is_older = own[point].date <= own[end].date
            self._carried_is_visible[point] = by_commit.get(own[point].commit or "", is_older)

    def _find_shared_collections(self, all_revisions: dict[Point, RevisionHeader]) -> set[str]:
        """Return the collections that both a pinned source and another wrote to, and update `pins`.

        Each pin gets its present `collections` and `shared`. Raise RefusedError if a pinned source seems to
        have been renamed.
        """
        collections_by_source: defaultdict[str, set[str]] = defaultdict(set)
        for pin in self.pins:
            if pin.source in self.orphaned_sources:
                collections_by_source[pin.source].update(pin.collections)
        for section in self._log.sections(until=self.target):
            collections_by_source[section.revision.source] |= section.collections()
        writers = Counter(chain.from_iterable(collections_by_source.values()))
        shared = {
            name for pin in self.pins for name in collections_by_source[pin.source] if writers[name] > 1
        }
        unpinned = [rev for rev in all_revisions.values() if rev.source not in self._last_visible]
        updated: list[Pin] = []
        for pin in self.pins:
            _refuse_renamed_source(pin, unpinned, collections_by_source)
            names = collections_by_source[pin.source]
            updated.append(structs.replace(pin, collections=sorted(names), shared=bool(shared & names)))
        self.pins = updated
        return shared

    def _read_shared_entities(
        self, shared: set[str], kept: list[Change], all_revisions: dict[Point, RevisionHeader]
    ) -> list[Change]:
        """Return the entities of the shared collections, with each source's records as of its own point.

        `kept` are the orphaned sources' entities, which were read from the database.
        """
        # The starting state that `compact` leaves is whole only at its end.
        folded_until = max((point for point, rev in all_revisions.items() if rev.folded), default=START)

        def log_as_of(end: Point) -> Iterator[Section]:
            """Return all sources' revisions up to `end`. A carried one may be visible even beyond it."""
            sections = self._log.sections(until=max([end, *self._carried_is_visible]))
            return (section for section in sections if self._is_visible(section.point, end))

        sections_by_source = {
            source: log_as_of(max(end, folded_until))
            for source, end in self._last_visible.items()
            if source not in self.orphaned_sources
        }
        return shared_entities(
            self._log, self.target, shared, self._last_visible.keys(), sections_by_source, kept
        )

    def _discount_hidden_changes(self, shared: set[str], summary: Summary) -> None:
        """Take the changes that get no history row (see `hidden_sources`) out of the summary's counts."""
        for section in self.sections(START):
            hidden = self.hidden_sources(section)
            if hidden and shared & section.revision.counts.keys():
                for change in section.changes():
                    if change.owner in hidden:
                        summary.changes[change.collection] -= 1

    def _keep_orphaned_data(self, store: Store, position: Position, summary: Summary) -> list[Change]:
        """Read the orphaned sources' data from the database, add it to `summary`, and return their entities.

        Nothing could repair that data, so this raises RefusedError unless the database has all of it.
        """
        sources = self.orphaned_sources
        if not sources:
            return []
        orphaned = OrphanedData(store, self._log, sources, self.collections(position), position)
        self.orphaned = orphaned
        for pin in self.pins:
            flaw = pin.source in sources and _missing_data(pin, position, orphaned)
            if flaw:
                is_pending = position.has_pending_redactions(self._log.redactions)
                waiting = ", and a redaction waits" if is_pending else ""
                raise RefusedError(
                    f"The log no longer has {pin.label}, and {store.label} {flaw}. "
                    f"Nothing was written{waiting}. Pin another revision, or use --unpin."
                )
        statuses = position.data.summary.sources
        summary.sources |= {name: status for name, status in statuses.items() if name in sources}
        summary.revisions += len(orphaned.revision_rows)
        for row in orphaned.history_rows:
            name = row.collection.removesuffix("_history")
            summary.changes[name] = summary.changes.get(name, 0) + 1
        return orphaned.entities


def _affects_pin(section: Section, pin: Pin) -> bool:
    """Whether a new revision could change what a pinned source contributes, or the pin's own statistics."""
    touched = section.collections()
    if section.revision.source != pin.source:
        return not touched.isdisjoint(pin.collections)
    # A revision at the pinned commit is an edit of the config, which reaches the pinned state.
    if section.revision.commit == pin.commit or not touched.issubset(pin.collections):
        return True
    return pin.shared and bool(touched)


def _missing_data(pin: Pin, position: Position, orphaned: OrphanedData) -> str | None:
    """Say what the database lacks of an orphaned pin's entities, or return None if it has them all."""
    imported = next((other for other in position.pins if are_same_pins([other], [pin])), None)
    if imported is None:
        return "never had all of it"
    lost = imported.entities - orphaned.stored_counts[pin.source]
    if lost > 0 and not position.interrupted:  # An interrupted import may have removed some for a redaction.
        return f"has lost {pluralize(lost, 'document')} of it"
    return None


def _refuse_renamed_source(
    pin: Pin, unpinned: Iterable[RevisionHeader], collections_by_source: Mapping[str, set[str]]
) -> None:
    """Raise RefusedError if an unpinned source has the pinned commit and feeds the same collection.

    A source that is renamed in the config is a new source, and would bring what the pin holds back.
    """
    for source in {rev.source for rev in unpinned if pin.commit and rev.commit == pin.commit}:
        if common := collections_by_source[source] & collections_by_source[pin.source]:
            raise RefusedError(
                f"`{source}` has the commit of {pin.label} and also feeds "
                f"`{min(common)}`, so it would bring what that pin holds back. Nothing was written. "
                f"Add `--pin {format_label(source, pin.revision)}`, or `--unpin {pin.source}`."
            )
