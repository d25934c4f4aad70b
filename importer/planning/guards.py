"""The guards, which refuse an import that would lose data or overwrite somebody else's."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from ...shared.errors import RefusedError
from ...shared.records.settings import Settings, stored_collection_names
from ...shared.state.summary import Summary
from ...shared.text import format_list, pluralize, shorten
from ..bookkeeping.inventory import expected_documents
from ..bookkeeping.position import Position
from ..stores.base import IMPORTED_IDS, IMPORTS, POSITIONS, REVISIONS, Store
from .impact import Impact
from .plan import Plan

# By default, a source may lose this many entities, or a third of what it has if that is more.
FREE_REMOVALS = 10
_MOST_REASONS_SHOWN = 5


class Refusal(NamedTuple):
    """One reason why an import may not go ahead."""

    reason: str
    # The option that approves it, if there is one.
    option: str | None = None


class GuardError(RefusedError):
    """Guards refused an import. The message ends with `command` and the options that would approve it."""

    def __init__(self, refusals: list[Refusal], command: str = "tagledger import") -> None:
        self.refusals = refusals
        options = " ".join(dict.fromkeys(refusal.option for refusal in refusals if refusal.option))
        approval = f" If that is intended, run `{command} {options}`." if options else ""
        reasons = [refusal.reason for refusal in refusals[:_MOST_REASONS_SHOWN]]
        if len(refusals) > _MOST_REASONS_SHOWN:
            reasons.append("And more.")
        super().__init__(f"{' '.join(reasons)} Nothing was written.{approval}")


def unfit_collection_refusals(store: Store, collections: dict[str, Settings]) -> list[Refusal]:
    """Refuse collections that can't hold documents, such as views. They can't even be read for a plan."""
    advice = "Drop or rename it, and the import makes a plain one; or choose another name in the config."
    names = [*stored_collection_names(collections), REVISIONS, IMPORTS, IMPORTED_IDS]
    obstacles = store.find_obstacles(names)
    return [Refusal(f"`{name}` in {store.label} {cause}. {advice}") for name, cause, _ in obstacles]


def plan_refusals(
    plan: Plan, other_logs: list[Position], *, allow_removals: bool, adopt: bool
) -> list[Refusal]:
    """Return the reasons to refuse a plan, less those that `--allow-removals` or `--adopt` has approved.

    `other_logs` are the positions of the other logs that are imported into the same database.
    """
    refusals = [*_taken_collections(plan, other_logs), *_collation_clashes(plan)]
    if plan.impact.switches_logs and not allow_removals:
        refusals += _shortened_histories(plan)
    return refusals + impact_refusals(plan.impact, allow_removals=allow_removals, adopt=adopt)


def impact_refusals(impact: Impact, *, allow_removals: bool, adopt: bool) -> list[Refusal]:
    """Return the refusals that follow from an import's effect on the entities. They need no database."""
    refusals: list[Refusal] = []
    if not allow_removals:
        refusals += _lost_fields(impact)
    for name in dict.fromkeys([*impact.settings_after, *sorted(impact.removals)]):
        settings = impact.settings_after.get(name) or impact.settings_before.get(name) or Settings()
        if not allow_removals:
            refusals += _removals(impact, name, settings.max_removed)
        entities = impact.summary_after.entities.get(name, 0)
        if settings.max_entities is not None and entities > settings.max_entities:
            reason = (
                f"`{name}` would hold {entities:,} entities, over its `max_entities` of "
                f"{settings.max_entities:,}. If that is intended, raise the limit in the config and "
                "run `tagledger extract`."
            )
            refusals.append(Refusal(reason))
        overwritten = impact.overwritten.get(name)
        if overwritten and not adopt:
            reason = (
                f"`{name}` has {pluralize(len(overwritten), 'document')} that tagledger didn't write and "
                f"would overwrite ({sample_ids(overwritten)})."
            )
            refusals.append(Refusal(reason, "--adopt"))
    return refusals


def lost_redaction_refusals(plan: Plan) -> Iterator[Refusal]:
    """Refuse a switch to a log that lacks a redaction which the database has followed."""
    lost = plan.baseline.lost_redactions()
    if lost and plan.impact.switches_logs:
        yield Refusal(
            f"This log lacks redactions that {plan.baseline.store.label} has followed ({lost}), so the "
            "switch can bring erased data back. Repeat them on this log first.",
            "--reconcile",
        )


def _taken_collections(plan: Plan, other_logs: list[Position]) -> Iterator[Refusal]:
    """Refuse each collection that another log writes to."""
    for other in other_logs:
        taken = {name.lower() for name in other.claimed_collections}
        for name in stored_collection_names(plan.target.collections):
            if name.lower() in taken:
                yield Refusal(
                    f"`{name}` belongs to the log `{other.log}`, and a collection has one log. Rename it in "
                    f"the config of `{plan.baseline.position.log}`, and run `tagledger extract --prune`. If "
                    f"that log is retired, delete its entry in {POSITIONS}, and import with --adopt."
                )


def _collation_clashes(plan: Plan) -> Iterator[Refusal]:
    """Refuse new ids that a collection's collation takes for other ids."""
    store = plan.baseline.store
    for name, cause, ids in store.find_obstacles([*plan.added_ids], plan.writes):
        yield Refusal(
            f"`{name}` in {store.label} {cause}, under which different ids are the same ({sample_ids(ids)}). "
            "Change one of them, or make the collection anew without a collation."
        )


def _shortened_histories(plan: Plan) -> Iterator[Refusal]:
    """Refuse a switch of logs that leaves fewer history rows. Their ids differ, so only counts compare."""
    baseline, target = plan.baseline, plan.target
    expected = expected_documents(target.summary, target.collections)
    for name in target.history_collections:
        before = baseline.store.count(name, baseline.position.log).total()
        after = expected.get(name, 0)
        if before > after:
            rows = pluralize(before, "row")
            reason = f"The switch of logs would leave {after:,} of the {rows} in `{name}`."
            yield Refusal(reason, "--allow-removals")


def _lost_fields(impact: Impact) -> Iterator[Refusal]:
    """Refuse to blank a field that has vanished from all records of a source.

    The extractor records that as an error with a `lost_field`. Only errors that are new since the last import
    count, and `max_removed: off` turns this guard off too.
    """

    def vanished_fields(summary: Summary) -> set[tuple[str, str, str]]:
        errors = summary.errors.values()
        return {(error.collection, error.source, error.lost_field) for error in errors if error.lost_field}

    vanished = vanished_fields(impact.summary_after)
    if not vanished:
        return
    for name, source, field in sorted(vanished - vanished_fields(impact.summary_before())):
        if name not in impact.settings_after or impact.settings_after[name].max_removed == "off":
            continue
        if entities := impact.entities_before(name).get(source):
            yield Refusal(
                f"The field `{field}` has vanished from every record of {source}, so the import would blank "
                f"it in `{name}`, where {source} has {pluralize(entities, 'entity', 'entities')}.",
                "--allow-removals",
            )


def _removals(impact: Impact, name: str, max_removed: int | str | None) -> Iterator[Refusal]:
    """Refuse the removals from one collection that go beyond its `max_removed`.

    A number limits the whole collection, and a percentage limits each source. None allows each source
    FREE_REMOVALS or a third of its entities, whichever is more, and "off" allows any number.

    A switch of logs may remove nothing, since what only the old log knew would be lost for good.
    """
    # The ids are sorted, so that `check`, an incremental import and a reconcile all name the same ones.
    by_source = {source: sorted(ids) for source, ids in sorted(impact.removals[name].items())}
    all_ids = list(chain.from_iterable(by_source.values()))
    removal = f"remove {pluralize(len(all_ids), 'entity', 'entities')} from `{name}` ({sample_ids(all_ids)})"
    if impact.switches_logs:
        if all_ids:
            yield Refusal(
                f"The switch of logs would {removal}, which this log doesn't have.", "--allow-removals"
            )
    elif max_removed is None or str(max_removed).endswith("%"):
        share = Fraction(str(max_removed).removesuffix("%")) / 100 if max_removed else Fraction(1, 3)
        for source, ids in by_source.items():
            if max_removed is None and len(ids) <= FREE_REMOVALS:
                continue
            before = impact.entities_before(name).get(source, 0)
            if len(ids) > before * share:
                limit = f"its `max_removed` of {max_removed}" if max_removed else "a third"
                yield Refusal(
                    f"The import would remove {len(ids):,} of the {before:,} entities that {source} has in "
                    f"`{name}` ({sample_ids(ids)}), which is over {limit}.",
                    "--allow-removals",
                )
    elif max_removed != "off" and len(all_ids) > int(max_removed):
        yield Refusal(
            f"The import would {removal}, over its `max_removed` of {max_removed}.", "--allow-removals"
        )


def sample_ids(ids: Sequence[str]) -> str:
    """List the first few ids for a message, and say how many more there are."""
    return format_list([*map(shorten, ids[:5]), *ids[5:]])
