"""Working out what the guards would refuse, from the log alone. `check` uses this when it has no database."""

from collections import Counter

from ..shared.log.chain import Log
from ..shared.records.spool import Spool
from ..shared.state.fold import Fold
from ..shared.state.restore import fold_at
from .bookkeeping.imported_ids import empty_id_groups
from .planning.guards import Refusal, impact_refusals
from .planning.impact import Impact


def preview_refusals(before: Log, after: Log) -> list[Refusal]:
    """Return the refusals of importing `after` into a database that holds its prefix `before`."""
    if after.runs == before.runs:
        return []
    imported = fold_at(before)
    pending = Fold(Spool()).read(after.sections(before.end))
    # The removed ids, by collection and source. An entity that came and went since `before` was never
    # imported.
    removals = empty_id_groups()
    for change in pending.recent_changes():
        if change.op == "remove" and (entity := imported.entities[change.collection].get(change.id)):
            removals[change.collection][entity.owner].append(change.id)
    summary = imported.ledger.summary()
    impact = Impact(
        settings_before=before.collections(),
        summary_before=lambda: summary,
        entities_before=lambda name: Counter(live.owner for live in imported.entities[name].live_changes()),
        settings_after=after.collections(),
        summary_after=pending.ledger.summary(summary),
        removals=removals,
    )
    return impact_refusals(impact, allow_removals=False, adopt=False)
