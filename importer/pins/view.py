"""The log as a pinned database sees it: without a pinned source's later revisions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from msgspec import structs

from ...shared.errors import RefusedError, UsageError
from ...shared.format.model import START, Change, Point, RevisionHead, label
from ...shared.log.chain import Log
from ...shared.log.section import Section
from ...shared.records.settings import Settings
from ...shared.records.spool import Spool
from ...shared.state.fold import Fold
from ...shared.state.restore import revisions
from ...shared.state.summary import Summary
from ...shared.text import counted
from ..stores.base import Pin, Position, Store
from .choosing import are_same, locate
from .contested import shared_entities
from .stranded import Stranded


def _refuse_twin(pin: Pin, unpinned: Iterable[RevisionHead], hands: Mapping[str, set[str]]) -> None:
    """A source that is renamed in the config is a new one, which would bring what the pin holds back."""
    for source in {each.source for each in unpinned if pin.commit and each.commit == pin.commit}:
        if shared := hands[source] & hands[pin.source]:
            raise RefusedError(
                f"`{source}` has the commit of {label(pin.source, pin.revision)} and also feeds "
                f"`{min(shared)}`, so it would bring what that pin holds back. Nothing was written. "
                f"Add `--pin {label(source, pin.revision)}`, or `--unpin {pin.source}`."
            )


class PinnedView:
    def __init__(self, log: Log, target: Point, pins: list[Pin]) -> None:
        self._log = log
        self._target = target
        self.pins = pins
        # Source -> the last of its revisions that counts.
        self._ends = dict.fromkeys((pin.source for pin in pins), START)
        self.stranded: Stranded | None = None
        self._stranded_sources: list[str] = []
        self._shared: set[str] = set()
        self._folded_until = START
        # What a `rebuild` carried over lies elsewhere than its revision. Point -> whether it counts.
        self._carried: dict[Point, bool] = {}
        # Source -> the first of its revisions that doesn't count.
        self._departures: dict[str, Point] = {}

    def sections(self, after: Point) -> Iterator[Section]:
        return filter(self._counts, self._log.sections(after, self._target))

    def _counts(self, section: Section) -> bool:
        point = section.point
        return self._carried.get(point, point <= self._ends.get(section.revision.source, point))

    def hidden_owners(self, section: Section) -> set[str]:
        """One source's revision can uncover a record that another made after its pin."""
        departed = {source for source, point in self._departures.items() if point < section.point}
        return departed - {section.revision.source}

    def collections(self, position: Position) -> dict[str, Settings]:
        """A collection that was pruned stays for as long as a pinned source has had a hand in it."""
        current = self._log.collections(self._target)
        pruned = [name for pin in self.pins for name in pin.collections if name not in current]
        found = {name: position.collections.get(name) or self._log.last_settings(name) for name in pruned}
        return current | {name: settings for name, settings in found.items() if settings}

    def can_go_on(self, position: Position) -> bool:
        """Whether it is enough to pass over the pinned sources' revisions since the position."""
        if not are_same(self.pins, position.pins):
            return False
        if self.pins and (position.summary is None or position.summary.abridged):
            return False
        for section in self._log.sections(position.point, self._target) if self.pins else ():
            revision, touched = section.revision, section.collections()
            for pin in self.pins:
                is_own = revision.source == pin.source
                if (pin.shared or not is_own) and not touched.isdisjoint(pin.collections):
                    return False
                if is_own and (revision.commit == pin.commit or touched - {*pin.collections}):
                    return False
        return True

    def survey(self) -> None:
        """Find the pins in the log, and the collections that their sources have had a hand in."""
        log, hands = self._log, defaultdict[str, set[str]](set)
        known = dict(revisions(log)) if self.pins else {}
        for pin in self.pins:
            point = locate(pin, {at: each for at, each in known.items() if at <= self._target})
            if point is None and locate(pin, known):
                raise UsageError(
                    f"{label(pin.source, pin.revision)} lies after the point of --until. Name a later one."
                )
            self._ends[pin.source] = point or START
            if point is None:
                self._stranded_sources.append(pin.source)
                hands[pin.source].update(pin.collections)
            self._place_others(pin.source, point, known)
        for section in log.sections(until=self._target) if self.pins else ():
            hands[section.revision.source] |= section.collections()
        sources = Counter(chain.from_iterable(hands.values()))
        self._shared = {name for pin in self.pins for name in hands[pin.source] if sources[name] > 1}
        self.pins = [
            structs.replace(pin, collections=sorted(names), shared=not self._shared.isdisjoint(names))
            for pin in self.pins
            for names in [hands[pin.source]]
        ]
        for pin in self.pins:
            _refuse_twin(pin, (each for each in known.values() if each.source not in self._ends), hands)
        # A starting state is whole only at its end.
        self._folded_until = max((point for point, each in known.items() if each.folded), default=START)

    def _place_others(self, source: str, end: Point | None, known: dict[Point, RevisionHead]) -> None:
        own = {point: each for point, each in known.items() if each.source == source}
        if end is None:
            self._departures[source] = START
            return
        read = {point: each for point, each in own.items() if each.aside != "carried"}
        if later := [point for point in read if point > end]:
            self._departures[source] = min(later)
        by_commit = {each.commit: point <= end for point, each in reversed(read.items()) if each.commit}
        for point in own.keys() - read.keys():
            self._carried[point] = by_commit.get(own[point].commit or "", own[point].date <= own[end].date)

    def _until_pin(self, source: str) -> Iterator[Section]:
        end = max(self._ends[source], self._folded_until)
        found = self._log.sections(until=max([end, *self._carried]))
        return (each for each in found if self._carried.get(each.point, each.point <= end))

    def state(self, store: Store, position: Position) -> tuple[Fold, list[Change], Summary]:
        """After `survey`: the revisions that count, the entities, and what they add up to."""
        log, shared, ends = self._log, self._shared, self._ends
        fold = Fold(Spool()).read(self.sections(START))
        summary, kept = fold.ledger.summary(), self._keep_stranded(store, position)
        live = [change for change in chain(fold.changes(), kept) if change.collection not in shared]
        if shared:
            located = [source for source in ends if source not in self._stranded_sources]
            sections_by_source = {name: self._until_pin(name) for name in located}
            live += shared_entities(log, self._target, shared, ends.keys(), sections_by_source, kept)
            for section in self.sections(START):
                if (hidden := self.hidden_owners(section)) and shared & section.revision.counts.keys():
                    for change in (change for change in section.changes() if change.owner in hidden):
                        summary.changes[change.collection] -= 1
        summary.entities = dict.fromkeys(summary.entities, 0) | Counter(change.collection for change in live)
        self._add_stranded(summary, position.summary or Summary())
        owned = Counter(change.owner for change in live)
        self.pins = [structs.replace(pin, entities=owned[pin.source]) for pin in self.pins]
        return fold, live, summary

    def _keep_stranded(self, store: Store, position: Position) -> list[Change]:
        pins = [pin for pin in self.pins if pin.source in self._stranded_sources]
        if not pins:
            return []
        self.stranded = Stranded(
            store, self._log, self._stranded_sources, self.collections(position), position
        )
        for pin in pins:
            held = next((each for each in position.pins if are_same([each], [pin])), None)
            # An interrupted import may have removed some for a redaction.
            lost = held.entities - self.stranded.found[pin.source] if held and not position.interrupted else 0
            if held is None or lost > 0:
                lack = f"has lost {counted(lost, 'document')} of it" if held else "never had all of it"
                waiting = ", and a redaction waits" if position.awaits(self._log.redactions) else ""
                raise RefusedError(
                    f"The log no longer has {label(pin.source, pin.revision)}, and {store.label} {lack}. "
                    f"Nothing was written{waiting}. Pin another revision, or use --unpin."
                )
        return self.stranded.changes

    def _add_stranded(self, summary: Summary, before: Summary) -> None:
        if self.stranded is None:
            return
        sources = self._stranded_sources
        summary.sources |= {name: arrival for name, arrival in before.sources.items() if name in sources}
        summary.revisions += len(self.stranded.revision_rows)
        for row in self.stranded.history_rows:
            name = row.collection.removesuffix("_history")
            summary.changes[name] = summary.changes.get(name, 0) + 1
