"""Mapping a file's next version by mapping only the records whose bytes differ.

Those go through the ordinary mapping as a smaller file. Whenever that shows anything but plain records,
the whole file is mapped instead, so every problem and its place come from the one path.
"""

from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import ne
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct, structs

from .. import formats
from ..config.expressions import File, key_levels
from .mapper import Mapper, Trace
from .parsed import Parsed, Splice

if TYPE_CHECKING:
    from ..formats.pieces import Pieces

LEAST_PIECES = 100
# Unchanged records that are mapped all the same, so that a field which many have is seen.
_WITNESSES = 16
_MOST_SKIPPED = 32
_SPLITTERS = {"json": "split_json", "jsonl": "split_lines", "csv": "split_table", "tsv": "split_table"}
_UNKNOWN: Any = object()


class Difference(Struct):
    """A version of a file, told against the one before it."""

    # Its `records` are those that are new or changed, in the file's order.
    parsed: Parsed
    removed: list[str]
    # None if the ids are the same as before, and in the same order.
    splice: Splice | None


def _splitter(mapper: Mapper, path: str) -> "Callable[[bytes], Pieces | None] | None":
    """None wherever a record depends on more than its own bytes."""
    config = mapper.config
    name = _SPLITTERS.get(config.format or formats.format_of(path) or "")
    if (
        not name
        or not mapper.is_local
        or config.merge
        or config.encoding
        or (config.records and not mapper.records_key)
    ):
        return None
    from ..formats import pieces

    by_key = 0 in key_levels(list(config.expressions.values()))
    return lambda data: getattr(pieces, name)(data, mapper.records_key, by_key)


def _alike_at_start(old: Sequence[Any], new: Sequence[Any]) -> int:
    return next(compress(count(), map(ne, old, new)), min(len(old), len(new)))


def _alike_at_ends(old: "Pieces", new: "Pieces") -> tuple[int, int]:
    columns = [(old.items, new.items), (old.keys or (), new.keys or ())][: 1 + (new.keys is not None)]
    head = min(_alike_at_start(*pair) for pair in columns)
    return head, min(_alike_at_start(before[head:][::-1], after[head:][::-1]) for before, after in columns)


class _Known(NamedTuple):
    """A version in which each piece is a record, dropped by `where` or not, or lies above the first."""

    pieces: "Pieces"
    ids: list[str | None]
    # All that is known of the file as a whole.
    outline: tuple[int, str | None, Parsed]


def _aligned(parsed: Parsed, trace: Trace, pieces: int) -> tuple[list[str | None], Any] | None:
    """Each piece's id, and the outline. None unless the pieces are the file's rows, and all of them sound."""
    if trace.rows is None or parsed.problems or parsed.lookalikes or not parsed.records:
        return None
    numbers, first = trace.numbers, pieces - len(trace.numbers)
    if numbers != list(range(first, pieces)) or len(parsed.records) != len(trace.rows.ids):
        return None
    ids: list[str | None] = [None] * pieces
    for number, entity_id in zip(trace.numbers_now(), trace.rows.ids, strict=True):
        ids[number] = entity_id
    return ids, (first, trace.delimiter, structs.replace(parsed, records={}))


class Versions:
    """One file under one mapping, from version to version."""

    def __init__(self, mapper: Mapper, path: str) -> None:
        self._mapper = mapper
        self._split = _splitter(mapper, path)
        self._records: dict[str, bytes] = {}
        self._order: list[str | None] = []
        self._known: _Known | None = None
        # Where splitting doesn't pay, it is tried ever more rarely.
        self._patience, self._skipping = 1, 0

    def next(self, file: File, data: bytes, *, is_last: bool) -> Difference:
        self._skipping -= 1
        pieces = (
            self._split(data) if self._split and self._skipping < 0 and (self._known or not is_last) else None
        )
        known, self._known = self._known, None
        if known and pieces and (difference := self._piecewise(file, known, pieces)):
            self._patience = 1
            return difference
        parsed = self._mapper(file, data, trace := Trace())
        if (
            pieces
            and len(pieces.items) >= LEAST_PIECES
            and (found := _aligned(parsed, trace, len(pieces.items)))
        ):
            self._known = _Known(pieces, *found)
        if self._skipping < 0 and (known or not self._known):
            self._skipping, self._patience = self._patience - 1, min(2 * self._patience, _MOST_SKIPPED)
        old, new = self._records, dict(parsed.records)
        old_order, order = self._order, self._known.ids if self._known else list[str | None](new)
        self._records, self._order = new, order
        changed = dict(compress(new.items(), map(ne, map(old.get, new), new.values())))
        splice = None if order == old_order else Splice(0, len(old_order), order)
        removed = [*(old.keys() - new.keys())] if splice else []
        return Difference(structs.replace(parsed, records=changed), removed, splice)

    def _piecewise(self, file: File, known: _Known, pieces: "Pieces") -> Difference | None:
        before, size = known.pieces, len(pieces.items)
        if (before.keys is None) != (pieces.keys is None) or not size:
            return None
        head, tail = _alike_at_ends(before, pieces)
        if pieces.leading and head < max(
            known.outline[0], 1
        ):  # What lies above the rows decides how to read them.
            return None
        old_end = len(known.ids) - tail
        old_ids = known.ids[head:old_end]
        by_identity = dict(zip(before.identities(head, old_end), old_ids, strict=True))
        ids = (
            known.ids[:head]
            + [by_identity.get(each, _UNKNOWN) for each in pieces.identities(head, size - tail)]
            + known.ids[old_end:]
        )
        fresh = [number for number in range(head, size - tail) if ids[number] is _UNKNOWN]
        if len(fresh) > size / 2:
            return None
        witnesses = range(0, size, max(size // _WITNESSES, 1))
        chosen = sorted({*fresh, *witnesses, *range(pieces.leading), size - 1})
        parsed = self._mapper(file, pieces.assemble(chosen), trace := Trace())
        if (found := _aligned(parsed, trace, len(chosen))) is None or found[1] != known.outline:
            return None
        for number, entity_id in zip(chosen, found[0], strict=True):
            ids[number] = entity_id
        middle = ids[head : size - tail]
        new_ids = [*filter(None, middle)]
        gone, records = {*filter(None, old_ids)}, self._records
        if len({*new_ids}) < len(new_ids) or not records.keys().isdisjoint({*new_ids} - gone):
            return None  # Two records share an id.
        changed = {name: doc for name, doc in parsed.records.items() if records.get(name) != doc}
        records |= changed
        for name in (removed := [*gone.difference(new_ids)]):
            del records[name]
        self._known, self._order = _Known(pieces, ids, known.outline), ids
        splice = None if middle == old_ids else Splice(head, old_end, middle)
        return Difference(structs.replace(parsed, records=changed), removed, splice)
