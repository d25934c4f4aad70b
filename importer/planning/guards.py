"""The checks that stand between a plan and production."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from ...shared.errors import RefusedError
from ...shared.records.settings import Settings, stored_names
from ...shared.text import a_few, counted, shortened
from ..stores.base import POSITIONS, Position
from .plan import Plan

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
    found = list(_other_logs(plan, others))
    for name in dict.fromkeys([*plan.collections, *plan.effects]):
        effect = plan.effects[name]
        settings = plan.collections.get(name) or plan.position.collections.get(name) or Settings()
        if not allow_removals:
            found += _removals(plan, name, settings.max_removed)
        if settings.max_entities is not None:
            after = (
                sum(plan.entities_before(name).values()) + effect.added - sum(map(len, effect.gone.values()))
            )
            if after > settings.max_entities:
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


def _other_logs(plan: Plan, others: list[Position]) -> Iterator[Refusal]:
    for other in others:
        theirs = other.claimed_collections
        for name in stored_names(plan.collections):
            if name.lower() in map(str.lower, theirs):
                yield Refusal(
                    f"`{name}` belongs to the log `{other.log}`, and a collection has one log. Rename it in "
                    f"the config of `{plan.position.log}`, and run `tagledger extract --prune`. If that log "
                    f"is retired, delete its entry in {POSITIONS}, and import with --adopt."
                )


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
