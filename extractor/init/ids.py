"""What tells records apart, the likeliest id first."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from ...shared.records.extended import as_plain, is_wrapper
from ...shared.records.fields import Record, is_mapping
from ...shared.records.storable import MAX_ID_BYTES
from ..config.expressions import as_expression
from ..formats.base import as_written
from .shapes import step

# Each is likelier to name an id than those after it.
_ID_NAMES = [
    re.compile(pattern)
    for pattern in (
        r"(?i)(.*\.)?[@_]?id",
        r"(?i)@?(uuid|guid|key|slug|sku|isbn|code|identifier)",
        r"(?i:(.*[\W_])?(id|code|iso|alpha)[-_ ]?\d*([\W_].*)?)|.*[a-z](Id|ID|Code)",
        r"(?i)@?(name|title|value|regexp?|pattern)",
        r"(?i).*name.*",
    )
]
# The ranks that name an id, rather than something that happens to differ.
_SURE_RANKS = 3
_MATCHING_RULE = re.compile(r"(?i)regexp?|pattern|match")
# Unlike a sentence, or a position such as +4230+00131.
_LIKE_AN_ID = re.compile(r"\d+|[^\s+-]\S*")
MOST_COMPARED_FIELDS = 40
MOST_COMBINED_FIELDS = 7
MOST_PARTS = 3
# A field of which this share is distinct, is an id that needs a second part now and then.
NEARLY_UNIQUE = 0.9

Id = list[str]

BY_CONTENT = "hash(@)"
BY_POSITION = "$index"


def is_makeshift(parts: str | Id) -> bool:
    return (parts if isinstance(parts, str) else parts[-1]) in (BY_CONTENT, BY_POSITION)


def is_rule_list(records: list[Record]) -> bool:
    """In a list of patterns the first match wins, so the order is data."""
    return any(
        _MATCHING_RULE.fullmatch(field) and all(field in record for record in records) for field in records[0]
    )


def field_ids(records: list[Record], *, sure_only: bool = False) -> Iterator[Id]:
    """Fields, and then combinations of them, that no two of the records share."""
    columns = _columns(records)
    ranks = {text: rank for text, (rank, _) in columns.items() if not sure_only or rank < _SURE_RANKS}
    distinct = {text: len(set(columns[text][1])) for text in ranks}
    fields = sorted(
        ranks,
        key=lambda text: (
            ranks[text],
            distinct[text] < NEARLY_UNIQUE * len(records),
            not _LIKE_AN_ID.fullmatch(columns[text][1][0]),
        ),
    )
    yield from ([text] for text in fields if distinct[text] == len(records))
    for text in () if sure_only else fields[:MOST_COMBINED_FIELDS]:
        yield from _with_exceptions(records, text, columns[text][1])
    telling = [text for text in fields if 1 < distinct[text] < len(records)][:MOST_COMBINED_FIELDS]
    for count in () if sure_only else range(2, MOST_PARTS + 1):
        for parts in combinations(telling, count):
            if len(set(zip(*(columns[text][1] for text in parts), strict=True))) == len(records):
                yield [*parts]


def _with_exceptions(records: list[Record], usual: str, values: list[str]) -> Iterator[Id]:
    """An id field that only some records have, since another tells the rest apart: `slug || title`."""
    optional = [key for key in set[str]().union(*records) if _rank((key,)) < _SURE_RANKS]
    for key in sorted(optional) if usual == step(usual) else ():
        given = [record.get(key) or value for record, value in zip(records, values, strict=True)]
        if all(isinstance(value, str) for value in given) and len(set(given)) == len(records):
            yield [f"{step(key)} || {usual}"]


def _columns(records: list[Record]) -> dict[str, tuple[int, list[str]]]:
    """Expression -> its name's rank and its values, for the fields that every record has as text."""
    columns: dict[str, tuple[int, list[str]]] = {}
    for keys in sorted(_fields(records[0]), key=_rank)[:MOST_COMPARED_FIELDS]:
        values = [_at(record, keys) for record in records]
        texts = [(as_written(value) or "").strip() for value in values]
        is_measure = _rank(keys) == len(_ID_NAMES) and any(map(_is_fraction, texts))
        if all(texts) and not is_measure and not any(isinstance(value, bool) for value in values):
            path = ".".join(map(step, keys))
            if max(len(text.encode(errors="replace")) for text in texts) * MOST_PARTS < MAX_ID_BYTES:
                columns[as_expression(keys[0]) if len(keys) == 1 else path] = _rank(keys), texts
            elif _MATCHING_RULE.fullmatch(keys[-1]):
                columns[f"hash({path})"] = _rank(keys), texts
    return columns


def _is_fraction(text: str) -> bool:
    return "." in text and text.lstrip("-+").replace(".", "", 1).isdigit()


def _fields(record: Record) -> Iterator[tuple[str, ...]]:
    """Its own, and those one level down."""
    for key, value in record.items():
        if is_mapping(value) and not is_wrapper(value):
            yield from ((key, inner) for inner in value)
        elif key and key != "body":
            yield (key,)


def _rank(keys: tuple[str, ...]) -> int:
    name = ".".join(keys)
    return next((rank for rank, names in enumerate(_ID_NAMES) if names.fullmatch(name)), len(_ID_NAMES))


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if is_mapping(value) else None
    return as_plain(value) if is_wrapper(value) else value


def file_id(paths: list[str]) -> Id:
    """The shortest part of the paths that tells them apart."""
    names = [("", *path.rsplit("/", 2))[-2:] for path in paths]
    pairs = [(folder, name.rpartition(".")[0] or name) for folder, name in names]
    if len({stem for _, stem in pairs}) == len(paths):
        return ["$stem"]
    if all(folder for folder, _ in pairs) and len(set(pairs)) == len(paths):
        return ["$dir"] if len({stem for _, stem in pairs}) == 1 else ["$dir", "$stem"]
    return ["$path"]
