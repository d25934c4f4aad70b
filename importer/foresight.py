"""What the guards would refuse, for a database that is up to date. It needs none."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import cast

from ..shared.log.chain import Log
from ..shared.records.settings import IdType
from ..shared.state.fold import Fold
from ..shared.state.restore import fold_at
from .planning.guards import Refusal, refusals
from .planning.plan import make_plan
from .stores.base import Clash, Marking, Owner, Position, Store, Stored, Write


class _Replica:
    """The part of a Store that planning reads, for one that holds a log's head and nothing else."""

    label = "the database"
    ignores_case = False
    has_native_ids = False

    def __init__(self, log: Log, name: str) -> None:
        self._log = log
        self._name = name

    @cached_property
    def fold(self) -> Fold:
        return fold_at(self._log)

    def encode(self, write: Write) -> bytes:
        return bytes(write.doc)

    def documents(self, collection: str, log: str) -> Iterator[Stored]:
        return (
            Stored(each.id, "string", bytes(each.doc)) for each in self.fold.entities[collection].changes()
        )

    def marking(self, data: bytes) -> Marking:
        return "ours"

    def holds(self, data: bytes, write: Write) -> bool:
        return data == self.encode(write)

    def owners(self, collection: str, ids: Sequence[str], id_type: IdType) -> dict[str, Owner]:
        found = filter(None, map(self.fold.entities[collection].get, ids))
        return {change.id: Owner(self._name, change.owner) for change in found}

    def census(self, collection: str, log: str) -> dict[str, int]:
        return Counter(change.owner for change in self.fold.entities[collection].changes())

    def clashes(self, writes: Sequence[Write]) -> Iterable[Clash]:
        """Only a real database has collations."""
        return ()


def foreseen_refusals(before: Log, after: Log) -> list[Refusal]:
    """Of importing `after` into a database that holds `before`, which is a prefix of it."""
    if after.head is None or after.runs == before.runs:
        return []
    name = after.head.header.log
    replica = _Replica(before, name)
    position = Position(
        name,
        *before.end,
        digest=before.head.digest if before.head else "",
        collections=before.collections(),
        summary=replica.fold.ledger.summary(),
    )
    plan = make_plan(cast("Store", replica), after, position, after.end, [], reconcile=False)
    return refusals(plan, [], allow_removals=False, adopt=False)
