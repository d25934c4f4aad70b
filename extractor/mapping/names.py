"""Field names in a mapping that no record has.

A slip in `ignore` would put a field into the log for good, and one in `fields` would empty documents.
"""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import chain, islice

from ...shared.records.fields import Record, is_mapping
from ...shared.records.paths import is_respelling, paths
from ..config.expressions import unless_a_column
from ..config.schema import Collection, KeyedError

# Field -> the keys of the mapping that name it.
Named = dict[str, list[str]]
# Name -> the field that was probably meant, or nothing.
Unmatched = dict[str, str]

_MOST_SIBLINGS = 1000


def named_fields(config: Collection) -> Named:
    """The fields that the mapping expects its records to have. The weightiest key comes last."""
    by_key = {"rename": [*config.rename.values()], "types": [*config.types], "set": [*config.set]}
    if not config.model:
        by_key["references"] = [*config.references]
        by_key["indexes"] = [field for fields in config.indexes for field in fields]
    named: Named = defaultdict(list)
    for key, fields in (by_key | {"fields": config.fields, "ignore": config.ignore}).items():
        for field in fields:
            if key == "ignore" or field.partition(".")[0] not in ("_id", "_origin"):
                named[field].append(key)
    return dict(named)


def doubtful_expressions(config: Collection) -> dict[str, tuple[str | int, ...]]:
    """Those that are mistakes unless they are a column's name, each with its keys in the config."""
    return {text: keys for keys, text in config.expressions.items() if unless_a_column(text)}


def unmatched(records: list[Record], named: Named) -> Unmatched:
    missing = [
        field for field, keys in named.items() if not any(_has(record, field, keys) for record in records)
    ]
    return {field: _meant(field, records, named) for field in missing}


def _has(record: Record, field: str, keys: list[str]) -> bool:
    if field in record:
        return record[field] is not None or "set" not in keys
    found = paths(field).found(record) if "." in field or field == "*" else ()
    return any(value is not None or "set" not in keys for value in found)


def _meant(field: str, records: list[Record], named: Named) -> str:
    above, dot, last = field.rpartition(".")
    holders = [value for record in records for value in paths(above).values(record)] if above else records
    if above and not holders:  # The slip is further up.
        meant = _meant(above, records, {})
        return meant and f"{meant}.{last}"
    siblings = dict.fromkeys(chain.from_iterable(filter(is_mapping, holders)))
    names = (above + dot + str(key) for key in islice(siblings, _MOST_SIBLINGS) if _alike(str(key), last))
    return next((name for name in names if name not in named and name != field), "")


@lru_cache(10_000)
def _alike(first: str, second: str) -> bool:
    first, second = (re.sub(r"[\W_]", "", name).casefold() for name in (first, second))
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False
    return sorted(first) == sorted(second) or SequenceMatcher(None, first, second).ratio() > 0.85


def narrowed(so_far: Unmatched | None, in_file: Unmatched) -> Unmatched:
    if so_far is None:
        return in_file
    return {field: meant or in_file[field] for field, meant in so_far.items() if field in in_file}


def judge(name: str, config: Collection, never_seen: Unmatched, *, first_read: bool) -> list[str]:
    """Raise KeyedError for a slip that would do harm, and return notes on the rest.

    After the first read, only a slip in `ignore` is left to show, when its field arrives upstream.
    """
    named, doubtful, notes = named_fields(config), doubtful_expressions(config), list[str]()
    keeps_nothing = config.fields and set(config.fields) <= never_seen.keys()
    for field, meant in never_seen.items():
        if field in doubtful:
            if first_read:
                raise KeyedError(("collections", name, *doubtful[field]), f"{unless_a_column(field)}")
            continue
        key = named[field][-1]
        note = f"`{field}` {'is null in every record' if key == 'set' else 'is in no record'}."
        note += f" Did you mean `{meant}`?" if meant else ""
        if first_read:
            harmful = (key in ("fields", "ignore") and meant) or (key == "fields" and keeps_nothing)
            notes.append(f"collections.{name}.{key}: {note}")
        else:  # A record with a mere respelling is held.
            harmful = key == "ignore" and meant and not is_respelling(field, meant)
        if harmful:
            advice = "Nothing was published. Mend the name or, if it is meant, set `check_names: false`."
            raise KeyedError(("collections", name, key), f"{note} {advice}")
    return notes
