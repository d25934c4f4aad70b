"""An import's net effect on the data, which is what the guards judge."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, filterfalse

from msgspec import Struct, structs

from ...shared.format.model import Change, Point
from ...shared.format.redacting import make_redactors
from ...shared.log.chain import Log
from ...shared.records.settings import Settings
from ...shared.state.restore import fold_at
from ...shared.state.summary import Summary
from ..bookkeeping.baseline import Baseline
from ..bookkeeping.imported_ids import IdGroups, empty_id_groups


class Impact(Struct, frozen=True, kw_only=True):
    """What an import would change, compared with the last finished import.

    The state before is given by functions, since it can be slow to work out and few guards ask for it.
    """

    settings_before: Mapping[str, Settings]
    summary_before: Callable[[], Summary]
    # Takes a collection, and returns how many entities each source had in it.
    entities_before: Callable[[str], Mapping[str, int]]
    settings_after: Mapping[str, Settings]
    summary_after: Summary
    # The ids of the entities that would be removed.
    removals: IdGroups
    # For each collection, the ids at which a document that isn't the log's would be overwritten.
    overwritten: Mapping[str, list[str]] = {}
    # Whether the documents came from another log, or from one whose position is gone.
    switches_logs: bool = False


def approved_point(baseline: Baseline, target: Point) -> Point:
    """Return the point that losses are measured from, in a database whose position lies on the log's chain.

    That is the position, unless an interrupted import was allowed to remove. Its removals stay allowed.
    """
    # `unfinished` is the intent of an interrupted import, and its `point` is that import's target.
    position, unfinished = baseline.position, baseline.unfinished
    if not unfinished or not unfinished.allow_removals:
        return position.point
    # An import that was taking the database back counts only if this import goes back too.
    is_relevant = unfinished.point > position.point or target < position.point
    return unfinished.point if is_relevant else position.point


def drop_redacted(removals: IdGroups, log: Log) -> None:
    """Take redacted entities out of `removals`, since whoever redacted one has approved its removal."""
    for collection, redactor in make_redactors(log.redactions).items():
        for ids in removals[collection].values():
            ids[:] = filterfalse(redactor.erases, ids)


def measure_in_log(
    observed: Impact, baseline: Baseline, target: Point, entities: Mapping[str, Mapping[str, Change]]
) -> Impact:
    """Return a reconcile's impact as the log tells it, in place of what was `observed` in the database.

    After an interrupted import, the database is half written, so a comparison with it would understate the
    losses. `entities` are the log's at `target`, by collection and id.
    """

    def entities_at(point: Point) -> Iterable[Change]:
        if point == target:
            return chain.from_iterable(changes.values() for changes in entities.values())
        return fold_at(baseline.log, point).live_changes()

    removals = empty_id_groups()
    counts_before: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for change in entities_at(approved_point(baseline, target)):
        counts_before[change.collection][change.owner] += 1
        if change.id not in entities.get(change.collection, ()):
            removals[change.collection][change.owner].append(change.id)
    overwritten, unfinished = observed.overwritten, baseline.unfinished
    # An interrupted import with `--adopt` has approved overwriting the ids that its own target has.
    if overwritten and unfinished and unfinished.adopt:
        approved = {(change.collection, change.id) for change in entities_at(unfinished.point)}
        overwritten = {
            collection: [key for key in ids if (collection, key) not in approved]
            for collection, ids in overwritten.items()
        }
    return structs.replace(
        observed, removals=removals, overwritten=overwritten, entities_before=counts_before.__getitem__
    )
