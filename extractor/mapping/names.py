"""Field names in a mapping that no record has.

A slip in `ignore` would put a field into the log for good, and one in `fields` would empty documents.
"""

import re
from difflib import SequenceMatcher

from ...shared.errors import UsageError
from ...shared.records.fields import Record, is_mapping
from ...shared.records.paths import paths
from ..config.schema import Collection

# Name -> the field that was probably meant, or nothing.
Unmatched = dict[str, str]

_RECORDS_SAMPLED = 20


def named_fields(config: Collection) -> dict[str, str]:
    """Each field that the mapping expects its records to have -> the key that names it."""
    named = {"types": [*config.types], "set": [*config.set]}
    if not config.model:
        named |= {
            "references": [*config.references],
            "indexes": [f for fields in config.indexes for f in fields],
        }
    named |= {"fields": config.fields, "ignore": config.ignore}
    return {field: key for key in named for field in named[key] if not field.startswith(("_id", "_origin"))}


def unmatched(records: list[Record], named: dict[str, str]) -> Unmatched:
    missing = [
        field for field, key in named.items() if not any(_has(record, field, key) for record in records)
    ]
    return {field: _meant(field, records[:_RECORDS_SAMPLED], named) for field in missing}


def _has(record: Record, field: str, key: str) -> bool:
    if field in record:
        return key != "set" or record[field] is not None
    return "." in field and bool(paths(field).found(record))


def _meant(field: str, records: list[Record], named: dict[str, str]) -> str:
    above, dot, last = field.rpartition(".")
    holders = [value for record in records for value in (paths(above).values(record) if above else [record])]
    siblings = dict.fromkeys(key for holder in holders if is_mapping(holder) for key in holder)
    return next(
        (above + dot + key for key in siblings if above + dot + key not in named and _alike(key, last)), ""
    )


def _alike(first: str, second: str) -> bool:
    first, second = (re.sub(r"[\W_]", "", name).casefold() for name in (first, second))
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False
    return sorted(first) == sorted(second) or SequenceMatcher(None, first, second).ratio() > 0.85


def narrowed(so_far: Unmatched | None, in_file: Unmatched) -> Unmatched:
    if so_far is None:
        return in_file
    return {field: meant or in_file[field] for field, meant in so_far.items() if field in in_file}


def judge(name: str, config: Collection, never_seen: Unmatched, *, refuse: bool) -> list[str]:
    """Raise UsageError for a slip that would do harm, and return notes on the rest."""
    named, notes = named_fields(config), list[str]()
    keeps_nothing = config.fields and set(config.fields) <= never_seen.keys()
    for field, meant in never_seen.items():
        lack = "is null in every record" if named[field] == "set" else "is in no record"
        note = f"collections.{name}.{named[field]}: `{field}` {lack}." + (
            f" Did you mean `{meant}`?" if meant else ""
        )
        harmful = (named[field] in ("fields", "ignore") and meant) or (
            named[field] == "fields" and keeps_nothing
        )
        if harmful and refuse:
            raise UsageError(
                f"{note} Nothing was published. Mend the name or, if it is meant, set `check_names: false`."
            )
        notes.append(note)
    return notes
