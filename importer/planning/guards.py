"""The checks that stand between a plan and production."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from ...shared.errors import RefusedError
from ...shared.records.settings import Settings, stored_names
from ...shared.state.summary import Summary
from ...shared.text import a_few, counted, shortened
from ..stores.base import IMPORTS, POSITIONS, REVISIONS, Position, Store
from .effects import approved_point
from .inventory import expected_documents
from .ownership import Past
from .plan import Plan
from .standing import lost_redactions, summary_at

# By default, a source may lose this many entities, or a third of what it has if that is more.
FREE_REMOVALS = 10


class Refusal(NamedTuple):
    reason: str
    # The option that approves it, if there is one.
    option: str | None = None


class GuardError(RefusedError):
    def __init__(self, refusals: list[Refusal], command: str = "tagledger import") -> None:
        self.refusals = refusals
        options = " ".join(dict.fromkeys(refusal.option for refusal in refusals if refusal.option))
        approval = f" If that is intended, run `{command} {options}`." if options else ""
        reasons = [refusal.reason for refusal in refusals[:5]] + (["And more."] if refusals[5:] else [])
        super().__init__(f"{' '.join(reasons)} Nothing was written.{approval}")


def refusals(plan: Plan, others: list[Position], *, allow_removals: bool, adopt: bool) -> list[Refusal]:
    found = [*_other_logs(plan, others), *_clashes(plan)]
    if not allow_removals:
        found += _lost_fields(plan)
        found += _lost_history(plan) if plan.switches else ()
    for name in dict.fromkeys([*plan.collections, *plan.effects]):
        effect = plan.effects[name]
        settings = plan.collections.get(name) or plan.position.collections.get(name) or Settings()
        if not allow_removals:
            found += (
                _lost_in_switch(plan, name) if plan.switches else _removals(plan, name, settings.max_removed)
            )
        after = plan.summary.entities.get(name, 0)
        if settings.max_entities is not None and after > settings.max_entities:
            found.append(
                Refusal(
                    f"`{name}` would hold {after:,} entities, over its `max_entities` of "
                    f"{settings.max_entities:,}. If that is intended, raise the limit in the config and "
                    "run `tagledger extract`."
                )
            )
        if effect.foreign and not adopt:
            taken = counted(len(effect.foreign), "document")
            reason = (
                f"`{name}` has {taken} that tagledger didn't write and would overwrite "
                f"({_sample(effect.foreign)})."
            )
            found.append(Refusal(reason, "--adopt"))
    return found


def doubts(plan: Plan) -> Iterator[Refusal]:
    """What the log can't settle, and so could leave removed or redacted data in the store."""
    position = plan.position
    if plan.switches and (lost := lost_redactions(plan.log, position)):
        yield Refusal(
            f"This log lacks redactions that {plan.store.label} has followed ({lost}), so the switch can "
            "bring erased data back. Repeat them on this log first.",
            "--reconcile",
        )
    past = Past(plan.store, plan.log, position)
    for name in position.collections:
        if ids := past.unaccounted(name):
            yield Refusal(
                f"Some of our documents in `{name}` are gone or have lost `_origin`, and the log's past was "
                f"replaced since. Those that it no longer names would stay as the application's "
                f"({_sample(ids)}). Delete any that were imported.",
                "--reconcile",
            )


def unfit_collections(store: Store, collections: dict[str, Settings]) -> list[Refusal]:
    """These can't even be read for a plan."""
    advice = "Drop or rename it, and the import makes a plain one; or choose another name in the config."
    flaws = store.unfit([*stored_names(collections), REVISIONS, IMPORTS])
    return [Refusal(f"`{name}` in {store.label} {flaw}. {advice}") for name, flaw in flaws.items()]


def _clashes(plan: Plan) -> Iterator[Refusal]:
    for name, collation, ids in plan.store.clashes(plan.writes):
        yield Refusal(
            f"`{name}` in {plan.store.label} has the collation `{collation}`, under which different ids are "
            f"the same ({_sample(ids)}). Change one of them, or make the collection anew without a collation."
        )


def _other_logs(plan: Plan, others: list[Position]) -> Iterator[Refusal]:
    for other in others:
        theirs = {name.lower() for name in other.claimed_collections}
        for name in stored_names(plan.collections):
            if name.lower() in theirs:
                yield Refusal(
                    f"`{name}` belongs to the log `{other.log}`, and a collection has one log. Rename it in "
                    f"the config of `{plan.position.log}`, and run `tagledger extract --prune`. If that log "
                    f"is retired, delete its entry in {POSITIONS}, and import with --adopt."
                )


def _lost_fields(plan: Plan) -> Iterator[Refusal]:
    """Blanking a field in every document loses as much as a mass removal."""

    def lost(summary: Summary | None) -> set[tuple[str, str, str]]:
        errors = summary.errors.values() if summary else ()
        return {(error.collection, error.source, error.lost_field) for error in errors if error.lost_field}

    if not (at_target := lost(plan.summary)):
        return
    log, position = plan.log, plan.position
    earlier = (
        position.summary
        if plan.switches or plan.by_store
        else summary_at(log, approved_point(log, position, plan.target), position)
    )
    for name, source, field in sorted(at_target - lost(earlier)):
        guarded = name in plan.collections and plan.collections[name].max_removed != "off"
        if guarded and (had := plan.entities_before(name).get(source)):
            yield Refusal(
                f"The field `{field}` has vanished from every record of {source}, so the import would blank "
                f"it in `{name}`, where {source} has {counted(had, 'entity', 'entities')}.",
                "--allow-removals",
            )


def _lost_in_switch(plan: Plan, name: str) -> Iterator[Refusal]:
    """What only the old log knew is lost for good, however little it is."""
    if ids := [entity_id for ids in plan.effects[name].gone.values() for entity_id in ids]:
        yield Refusal(
            f"The switch of logs would remove {counted(len(ids), 'entity', 'entities')} from `{name}` "
            f"({_sample(ids)}), which this log doesn't have.",
            "--allow-removals",
        )


def _lost_history(plan: Plan) -> Iterator[Refusal]:
    """Rows are numbered anew by another log, so only their count can be compared."""
    expected = expected_documents(plan.summary, plan.collections)
    for name in plan.histories:
        if (had := plan.store.count(name, plan.position.log)) > (kept := expected.get(name, 0)):
            reason = f"The switch of logs would leave {kept:,} of the {counted(had, 'row')} in `{name}`."
            yield Refusal(reason, "--allow-removals")


def _removals(plan: Plan, name: str, limit: int | str | None) -> Iterator[Refusal]:
    gone = plan.effects[name].gone
    if limit == "off":
        return
    if limit is not None and not str(limit).endswith("%"):
        ids = [entity_id for ids in gone.values() for entity_id in ids]
        if len(ids) > int(limit):
            reason = (
                f"The import would remove {counted(len(ids), 'entity', 'entities')} from `{name}` "
                f"({_sample(ids)})"
            )
            yield Refusal(f"{reason}, over its `max_removed` of {limit}.", "--allow-removals")
        return
    for source, ids in gone.items():
        if limit is None and len(ids) <= FREE_REMOVALS:
            continue
        had = plan.entities_before(name).get(source, 0)
        share = Fraction(1, 3) if limit is None else Fraction(str(limit).removesuffix("%")) / 100
        if len(ids) > had * share:
            reason = (
                f"The import would remove {len(ids):,} of the {had:,} entities that {source} has in `{name}`"
            )
            over = f"its `max_removed` of {limit}" if limit else "a third"
            yield Refusal(f"{reason} ({_sample(ids)}), which is over {over}.", "--allow-removals")


def _sample(ids: list[str]) -> str:
    return a_few([*map(shortened, ids[:5]), *ids[5:]])
