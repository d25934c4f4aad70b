"""Questions about a store that write nothing: where it stands, whether it matches, whether it is ready."""

import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

from ..shared.errors import OperationError
from ..shared.log.address import Address
from ..shared.log.chain import Log
from ..shared.memory import relaxed_collector
from .planning import standing
from .planning.documents import point_number
from .planning.plan import Plan
from .stores.base import Position, Store
from .stores.connect import open_store

_POLL_SECONDS = 0.5
_DRIFT = {"insert": "missing", "adopt": "altered", "replace": "altered", "remove": "extra"}


@dataclass
class StoreStatus:
    database: str
    position: Position
    pending_runs: int
    # Collection -> `missing`, `extra` or `altered` -> ids. Only `verify_store` fills it.
    drift: dict[str, dict[str, list[str]]] = field(default_factory=dict[str, dict[str, list[str]]])


def _status(store: Store, log: Log, name: str | None) -> StoreStatus:
    positions = store.positions()
    if log.head is None:
        standing.require_nothing_imported(log, positions, name, store.label)
        return StoreStatus(store.label, Position(name or "default"), 0)
    position = positions.get(log.head.header.log, Position(log.head.header.log))
    standing.require_same_log(log, position, store.label)
    return StoreStatus(store.label, position, standing.pending_runs(log, position.point))


def store_status(changelogs: Address | Log, db: str, *, name: str | None = None) -> StoreStatus:
    """The database's position in the log."""
    log = Log.of(changelogs, missing_ok=True)
    with open_store(db) as store:
        return _status(store, log, name)


def verify_store(changelogs: Address | Log, db: str, *, name: str | None = None) -> StoreStatus:
    """Compare our documents with the log's state at the database's position."""
    log = Log.of(changelogs, missing_ok=True)
    with relaxed_collector(), open_store(db) as store:
        status = _status(store, log, name)
        plan = Plan(store, log, status.position, status.position.point, reconcile=True)
        for write in chain(plan.writes, plan.rows()):
            status.drift.setdefault(write.collection, defaultdict(list))[_DRIFT[write.mode]].append(write.id)
        if store.positions().get(status.position.log, status.position) != status.position:
            raise OperationError(f"An import into {store.label} ran during the comparison. Retry.")
    return status


def wait_for_import(
    db: str, *sources: str, log: str | None = None, timeout: float | None = None
) -> list[Position]:
    """Block until the database holds a finished import, and one of each `NAME` or `NAME@TAG` given.

    A database that is down is waited for too. Returns the finished positions.
    """
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    announced = None
    while True:
        try:
            with open_store(db) as store:
                positions = {p.log: p for p in store.positions().values() if p.run and log in (None, p.log)}
                absent = [source for source in sources if not _has_revision(store, positions, source)]
            if positions and not absent:
                return list(positions.values())
            missing = f"import of {', '.join(absent)}" if absent else "import"
            obstacle = f"{store.label} has no finished {missing}. Check the importer."
        except OperationError as error:
            obstacle = str(error)
        if (left := deadline - time.monotonic()) <= 0:
            raise OperationError(f"Gave up after {timeout:g} s. {obstacle}")
        if obstacle != announced:
            logging.getLogger("tagledger").info("Waiting: %s", announced := obstacle)
        time.sleep(min(left, _POLL_SECONDS))


def _has_revision(store: Store, positions: dict[str, Position], wanted: str) -> bool:
    source, _, revision = wanted.partition("@")
    return any(
        log in positions and point <= point_number(positions[log].point)
        for log, point in store.revision_points(source, revision or None)
    )
