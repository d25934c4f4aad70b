"""Questions about a store that write nothing: where it stands, and whether it matches."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

from ..shared.errors import OperationError
from ..shared.log.address import Address
from ..shared.log.chain import Log
from ..shared.log.signing import Trust
from ..shared.log.storage import StrPath
from ..shared.log.trusting import require_trusted
from ..shared.memory import relaxed_collector
from .pins.choosing import describe
from .planning import standing
from .planning.inventory import inventory_of
from .planning.plan import make_plan
from .stores.base import Position, Store
from .stores.connect import open_store

_DRIFT = {"insert": "missing", "adopt": "altered", "replace": "altered", "remove": "extra"}


@dataclass
class StoreStatus:
    database: str
    position: Position
    pending_runs: int
    # Whether the log has replaced the past that it holds. Nothing can be compared until the next import.
    superseded: bool = False
    # Each pin, with what has become of its tag.
    pins: list[dict[str, str | None]] = field(default_factory=list[dict[str, str | None]])
    # Collection -> how many of our documents it lacks, or (below 0) has too many. `store_status` fills it.
    missing: dict[str, int] = field(default_factory=dict[str, int])
    # Collection -> `missing`, `extra` or `altered` -> ids. Only `verify_store` fills it.
    drift: dict[str, dict[str, list[str]]] = field(default_factory=dict[str, dict[str, list[str]]])


def _status(store: Store, log: Log, name: str | None) -> StoreStatus:
    positions = store.positions()
    if log.head is None:
        standing.require_nothing_imported(log, positions, name, store.label)
        return StoreStatus(store.label, Position(name or "default"), 0)
    position = positions.get(log.head.header.log, Position(log.head.header.log))
    standing.require_same_log(log, position, store)
    pending = standing.pending_runs(log, position.point)
    return StoreStatus(
        store.label, position, pending, standing.is_superseded(log, position), describe(log, position.pins)
    )


def store_status(changelogs: Address | Log, db: str, *, name: str | None = None) -> StoreStatus:
    """The database's position in the log, and whether it has lost documents since."""
    log = Log.of(changelogs, missing_ok=True)
    with open_store(db) as store:
        status = _status(store, log, name)
        missing = {} if status.superseded else inventory_of(store, log, status.position).missing
        if missing and _has_moved(store, status.position):
            raise OperationError(f"An import into {store.label} ran during the count. Retry.")
    status.missing = missing
    return status


def _has_moved(store: Store, position: Position) -> bool:
    return store.positions().get(position.log, position) != position


def verify_store(
    changelogs: Address | Log, db: str, *, name: str | None = None, trust: StrPath | None = None
) -> StoreStatus:
    """Compare our documents with the log's state at the database's position."""
    log = Log.of(changelogs, missing_ok=True)
    require_trusted(log, Trust.of(trust))
    with relaxed_collector(), open_store(db) as store:
        if (status := _status(store, log, name)).superseded:
            return status
        plan = make_plan(
            store, log, status.position, status.position.point, status.position.pins, reconcile=True
        )
        for write in chain((write for write in plan.writes if write.mode != "mark"), plan.rows()):
            status.drift.setdefault(write.collection, defaultdict(list))[_DRIFT[write.mode]].append(write.id)
        if _has_moved(store, status.position):
            raise OperationError(f"An import into {store.label} ran during the comparison. Retry.")
    return status
