"""The log as a pinned database sees it: without a pinned source's later revisions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

from msgspec import structs

from ...shared.errors import RefusedError, UsageError
from ...shared.format.model import START, Change, Point, label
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
from .contested import candidates, winners
from .stranded import Stranded


def _touched(section: Section) -> set[str]:
    return {*section.revision.counts, *(note.collection for note in section.findings().claims)}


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

    def sections(self, after: Point) -> Iterator[Section]:
        ends = self._ends
        found = self._log.sections(after, self._target)
        return (each for each in found if each.point <= ends.get(each.revision.source, each.point))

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
            revision, touched = section.revision, _touched(section)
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
        for section in log.sections(until=self._target) if self.pins else ():
            hands[section.revision.source] |= _touched(section)
        sources = Counter(chain.from_iterable(hands.values()))
        self._shared = {name for pin in self.pins for name in hands[pin.source] if sources[name] > 1}
        self.pins = [
            structs.replace(pin, collections=sorted(names), shared=not self._shared.isdisjoint(names))
            for pin in self.pins
            for names in [hands[pin.source]]
        ]
        # A starting state is whole only at its end.
        self._folded_until = max((point for point, each in known.items() if each.folded), default=START)

    def state(self, store: Store, position: Position) -> tuple[Fold, list[Change], Summary]:
        """After `survey`: the revisions that count, the entities, and what they add up to."""
        log, shared, ends = self._log, self._shared, self._ends
        fold = Fold(Spool()).read(self.sections(START))
        summary, kept = fold.ledger.summary(), self._keep_stranded(store, position)
        live = [change for change in chain(fold.changes(), kept) if change.collection not in shared]
        if shared:
            located = [source for source in ends if source not in self._stranded_sources]
            found = [candidates(log, self._target, shared, lambda source: source not in ends)]
            found += [
                candidates(log, max(ends[name], self._folded_until), shared, name.__eq__) for name in located
            ]
            live += winners(chain(*found, ((True, change) for change in kept if change.collection in shared)))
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
                raise RefusedError(
                    f"The log no longer has {label(pin.source, pin.revision)}, and {store.label} {lack}. "
                    "Nothing was written. Pin another revision, or use --unpin."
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
