"""Field names in a mapping that no record has.

A slip in `ignore` would put a field into the log for good, and one in `fields` would empty documents.
"""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.paths import is_respelling, is_within, paths
from ...shared.text import shortened
from ..config.expressions import own_fields, unless_a_column
from ..config.schema import Collection, KeyedError
from ..problems import RecordError

# Field -> the keys of the mapping that name it.
Named = dict[str, list[str]]
# Name -> the field that was probably meant, if any. None if no record was left to have it.
Unmatched = dict[str, str | None]

_MOST_SIBLINGS = 1000
_RECORDS_SEARCHED = 50
_LEVELS_SEARCHED = 6
# How alike two names must be for one to pass for a slip. A slip in `ignore` does most harm.
_ALIKE, _ALIKE_TO_IGNORED = 0.851, 0.8


def named_fields(config: Collection) -> Named:
    """The fields that the mapping expects its records to have. The weightiest key comes last."""
    by_key = {"rename": [*config.rename.values()], "types": [*config.types], "set": [*config.set]}
    if not config.model:
        by_key["references"] = [*config.references]
        by_key["indexes"] = [field for index in config.settings.all_indexes for field in index.paths]
    named: Named = defaultdict(list)
    for key, fields in (by_key | {"fields": config.fields, "ignore": config.ignore}).items():
        for field in fields:
            if key == "ignore" or field.partition(".")[0] not in ("_id", "_origin"):
                named[field].append(key)
    return dict(named)


def ignored_before_rename(config: Collection) -> list[str]:
    """What the files call the ignored fields. A respelling of one escapes `rename`, and so `ignore`."""
    return [
        old + name[len(new) :]
        for old, new in config.rename.items()
        for name in config.ignore
        if is_within(name, new) or is_within(new, name)
    ]


def doubtful_expressions(config: Collection) -> dict[str, tuple[str | int, ...]]:
    """Those that are mistakes unless they are a column's name, each with its keys in the config."""
    return {text: keys for keys, text in config.expressions.items() if unless_a_column(text)}


def unmatched(records: list[Record], named: Named) -> Unmatched:
    if not records:
        return dict.fromkeys(named)
    missing = [
        field for field, keys in named.items() if not any(_has(record, field, keys) for record in records)
    ]
    return {field: _meant(field, records, named) or _elsewhere(field, records, named) for field in missing}


def _has(record: Record, field: str, keys: list[str]) -> bool:
    if field in record:
        return record[field] is not None or "set" not in keys
    found = paths(field).found(record) if "." in field or field == "*" else ()
    return any(value is not None or "set" not in keys for value in found)


def _elsewhere(field: str, records: list[Record], named: Named) -> str:
    """For a name in `ignore`: the field, or the list of fields, that it was probably meant for."""
    if "ignore" not in named[field]:
        return ""
    if meant := _at_any_depth(field.rpartition(".")[2], records, named):
        return meant
    # Words, or `Cost/unit`, can also be one column's name, so there every part has to be a field.
    for names, enough in ((re.split(r"\s*[,;]\s*", field), any), (field.split() or [field], all)):
        found = [_at_the_end_of(name, records, named) for name in names]
        if enough(found):
            return found[0] if len(found) == 1 else f"[{', '.join(filter(None, found))}]"
    return ""


def _at_the_end_of(path: str, records: list[Record], named: Named) -> str:
    """For a path in any common spelling: `a.b`, `a/b`, `a[0].b` or `a['b']`."""
    parts = [part for part in re.split(r"""[./\\\[\]'"]""", path) if part.strip("0123456789*")]
    found = [_at_any_depth(part, records, named) for part in parts]
    return found[-1] if found and all(found) else ""


def _at_any_depth(last: str, records: list[Record], named: Named) -> str:
    level = [("", record) for record in records[:_RECORDS_SEARCHED] if last.strip("*")]
    ignored = paths(*(name for name, keys in named.items() if "ignore" in keys))
    level = [(above, ignored.without(record)) for above, record in level]
    for _ in range(_LEVELS_SEARCHED):
        below: list[tuple[str, Any]] = []
        for above, value in level[:_MOST_SIBLINGS]:
            for key, item in islice(value.items(), _MOST_SIBLINGS) if is_mapping(value) else ():
                name = str(key).rpartition(".")[2]
                if f"{above}{key}" not in named and (
                    fnmatchcase(name, last) or _alike(name, last, _ALIKE_TO_IGNORED)
                ):
                    return f"{above}{key}"
                below += [
                    (f"{above}{key}.", each)
                    for each in (item[:3] if is_list(item) else [item])
                    if is_mapping(each)
                ]
        level = below
    return ""


def respelling(field: str) -> RecordError:
    """The keys above the field may be data."""
    return RecordError(
        f"has a field `{shortened(field.rpartition('.')[2])}` that looks like a respelling of one in "
        "`ignore`; add it there or, if it is no secret, set `check_names: false`",
        detail=shortened(field, 200),
    )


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
def _alike(first: str, second: str, least: float = _ALIKE) -> bool:
    first, second = (re.sub(r"[\W_]", "", name).casefold() for name in (first, second))
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False
    return sorted(first) == sorted(second) or SequenceMatcher(None, first, second).ratio() >= least


def narrowed(so_far: Unmatched | None, in_file: Unmatched) -> Unmatched:
    if so_far is None:
        return in_file
    both = ((field, meant, in_file[field]) for field, meant in so_far.items() if field in in_file)
    return {field: first if second is None else first or second for field, first, second in both}


def judge(name: str, config: Collection, never_seen: Unmatched, *, first_read: bool) -> list[str]:
    """Raise KeyedError for a slip that would do harm, and return notes on the rest.

    After the first read, only a slip in `ignore` is left to show, when its field arrives upstream.
    """
    doubtful, notes = doubtful_expressions(config), list[str]()
    compared = own_fields(config.where) if config.where else {}
    named = {field: ["where"] for field in compared} | named_fields(config)
    never_seen = {field: meant for field, meant in never_seen.items() if meant is not None}
    keeps_nothing = config.fields and set(config.fields) <= never_seen.keys()
    for field, meant in never_seen.items():
        if field in doubtful:
            if first_read:
                raise KeyedError(("collections", name, *doubtful[field]), f"{unless_a_column(field)}")
            continue
        key = named[field][-1]
        note = f"`{field}` {'is null in every record' if key == 'set' else 'is in no record'}."
        note += f" Did you mean `{meant}`?" if meant else ""
        if compared.get(field) or (key == "set" and not meant):
            note += " Text goes in single quotes, and true, false and numbers in backticks."
        if first_read:
            harmful = (
                compared.get(field)
                or (key in ("fields", "ignore", "where") and meant)
                or (key == "fields" and keeps_nothing)
            )
            notes.append(f"collections.{name}.{key}: {note}")
        else:  # A record with a mere respelling is held.
            harmful = key == "ignore" and meant and not is_respelling(field, meant)
        if harmful:
            advice = "Nothing was published. Mend the name or, if it is meant, set `check_names: false`."
            raise KeyedError(("collections", name, key), f"{note} {advice}")
    return notes
