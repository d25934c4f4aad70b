"""Finds the collections that a group of files could give, and their likely ids, from the group's sample.

A group is a set of alike files, and its sample is those of them that were parsed. A lookup table is a dict
from ids to records.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any, NamedTuple

from ...shared.records.extended_json import is_wrapper, to_plain_json
from ...shared.records.fields import Record, is_list, is_mapping
from ...shared.records.storable import MAX_ID_BYTES
from ..config.expressions import field_expression
from ..config.load import safe_name
from ..formats.base import scalar_to_text
from . import shapes
from .file_roles import file_name, folder_of
from .groups import Group, is_keyed_by_name
from .sampling import SampledFile
from .shapes import Container, Location, leaves, most, quote_key

# A list is the bulk of a group's files when it has over this share of their values, and on average over this
# many items in each file.
MIN_BULK_SHARE = 0.5
MIN_BULK_ITEMS = 1.5
# Where the files are entities themselves, their bulk is a second collection if it has this many items a file.
MIN_INNER_LIST_ITEMS = 20
MAX_CANDIDATES_PER_FILE = 12
# A lookup table can have this many entries that are no records, such as `$schema`.
MAX_NON_RECORD_KEYS = 3
# The size of a record is estimated from this many records, and from this many values in each.
MAX_MEASURED_RECORDS = 200
MAX_MEASURED_VALUES = 500
# A longer record counts as this long. It has prose or geometry, which doesn't make it more important.
MAX_RECORD_CHARACTERS = 1000

_VAGUE_NAMES = frozenset(("records", "data", "db", "src", "source", "lib", "index", "all", "content", "list"))

# A field's rank is the position of the first of these patterns that its name matches. A lower rank is a
# likelier id, and a name that matches none has the highest.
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
# Ranks below this one are the names of true ids. Other fields may only happen to be unique.
_FIRST_DOUBTFUL_RANK = 3
_PATTERN_FIELD = re.compile(r"(?i)regexp?|pattern|match")
# A value looks like an id unless it has spaces, or starts with a sign as the coordinates +4230+00131 do.
_LIKE_AN_ID = re.compile(r"\d+|[^\s+-]\S*")
# Only this many fields are considered at all, and only the best few of them as parts of a compound id.
MAX_COMPARED_FIELDS = 40
MAX_COMBINED_FIELDS = 7
MAX_ID_PARTS = 3
# A field with this share of distinct values is likely an id that needs a second part now and then.
NEARLY_UNIQUE_SHARE = 0.9

# These are the expressions of a mapping's `id`.
IdParts = list[str]

# These two ids are the last resort, for records without a unique field.
BY_CONTENT = "hash(@)"
BY_POSITION = "$index"


@dataclass
class Candidate:
    """A possible collection: the records at one location in each file of a group."""

    group: Group
    # Its `path` is the mapping's `records`, which is empty for the whole document, and its `keys` lead there.
    # It is `keyed` if it holds a lookup table.
    location: Location
    # These are the records of the group's sample. An item that is no dict appears as `{"value": item}`.
    records: list[Record]
    # This has the key of each record if they come from lookup tables, and is empty otherwise.
    keys: list[str]
    # This is true if each file is itself one record, and false if the files hold lists or lookup tables.
    one_record_per_file: bool = False

    @property
    def estimated_entities(self) -> int:
        """The number of entities in all the group's files, scaled up from the sample."""
        in_sample = len(self.records) - len(self.non_record_keys)
        return in_sample * len(self.group.paths) // len(self.group.sample)

    @cached_property
    def record_characters(self) -> float:
        """The estimated average length of a record's key and values."""
        measured = self.records[:: len(self.records) // MAX_MEASURED_RECORDS + 1]
        key_length = len(self.keys[0]) if self.keys else 0
        total = 0
        for record in measured:
            length = sum(len(str(value)) for _, value in islice(leaves(record), MAX_MEASURED_VALUES))
            total += min(key_length + length, MAX_RECORD_CHARACTERS)
        return total / len(measured)

    @cached_property
    def words(self) -> set[str]:
        """The keys, and each record's first values, that have a letter near their start.

        A copy in another format has the same words.
        """
        texts = [*self.keys]
        for record in self.records:
            texts += (scalar_to_text(value) or "" for _, value in islice(leaves(record), 30))
        return {text for text in texts if any(map(str.isalpha, text[:20]))}

    @cached_property
    def needs_position(self) -> bool:
        """Whether the mapping should add a `position` field, which no record has yet.

        It should for a list of rules, which all have a field such as `regex`: the first match wins there.
        """
        if self.one_record_per_file or self.location.keyed or any("position" in r for r in self.records):
            return False
        pattern_fields = filter(_PATTERN_FIELD.fullmatch, self.records[0])
        return any(all(field in record for record in self.records) for field in pattern_fields)

    @cached_property
    def non_record_keys(self) -> list[str]:
        """The keys of the few entries of a lookup table that aren't dicts like the rest, such as `$schema`.

        The mapping drops them with `where`, so only keys that are safe to quote there are listed.
        """
        odd = {key for key, record in zip(self.keys, self.records, strict=False) if [*record] == ["value"]}
        are_few = len(odd) <= MAX_NON_RECORD_KEYS and len(odd) * 2 < len(set(self.keys))
        return sorted(key for key in odd if are_few and re.fullmatch(r"[\w$@#/. -]{1,100}", key))

    @cached_property
    def is_folder_manifest(self) -> bool:
        """Whether most files have their folder's name as a value, like `name: assam` in `assam/tea.yaml`."""
        folders = (file_name(folder_of(file.path)) for file in self.group.sample)
        named = sum(folder in record.values() for folder, record in zip(folders, self.records, strict=False))
        return self.one_record_per_file and named * 2 > len(self.records)

    def suggest_name(self, source: str, *, shares_files: bool) -> str:
        """Return a name for the collection: that of its file or folder, or else of its source.

        The key that holds the records is preferred where the file's name is vague, like `data.json`, or where
        other candidates come from the same files (`shares_files`).
        """
        last = file_name(self.group.common_path.rstrip("/"))
        path_name = safe_name(last if len(self.group.paths) > 1 else last.rpartition(".")[0] or last)
        key_name = safe_name(self.location.keys[-1]) if self.location.keys else ""
        is_vague = path_name.lower() in _VAGUE_NAMES
        if key_name and (shares_files or is_vague) and key_name.lower() not in _VAGUE_NAMES:
            return key_name
        return source if is_vague or not path_name else path_name

    def mappings(self) -> Iterator[Record]:
        """Yield the keys `records`, `id`, `where` and `set` for each possible id, the likeliest first."""
        common = {
            "where": " && ".join(f"$key != '{key}'" for key in self.non_record_keys),
            "set": {"position": BY_POSITION} if self.needs_position else {},
        }
        choices = [(self.location.path, tuple(parts)) for parts in self._possible_ids()]
        if self.one_record_per_file and not self.location.path:
            # A file outside the sample may hold a list, and `[@]` makes that one record too.
            choices.append(("[@]", tuple(_file_id(self.group.paths))))
        for records, parts in dict.fromkeys(choices):
            keys = {"records": records, "id": parts[0] if len(parts) == 1 else list(parts), **common}
            yield {key: value for key, value in keys.items() if value}

    def _possible_ids(self) -> list[IdParts]:
        """Return the ids to try, the likeliest first. The last one tells any records apart."""
        of_file = _file_id(self.group.paths)
        if self.one_record_per_file:
            return [*islice(_field_ids(self.records, id_names_only=True), 1), of_file, ["$path"]]
        # Among several files, an id that is unique only within its file needs the file's id in front.
        prefix = of_file if len(self.group.paths) > 1 else []
        if self.location.keyed:
            return [["$key"], [*prefix, "$key"], ["$path", "$key"]]
        ids = self._ids_from_fields(prefix)
        is_table = self.group.options.format in ("csv", "tsv", "xlsx")
        if is_table and not self.group.options.columns:
            # The parser gives such a name to a column whose header cell is blank.
            ids = [parts for parts in ids if not any(re.fullmatch(r"column_\d+", part) for part in parts)]
        # The content can be the id only where equal records may count as one entity.
        if not is_table and not self.needs_position:
            ids.append([*prefix, BY_CONTENT])
        return [*ids, [*prefix, BY_POSITION]]

    def _ids_from_fields(self, prefix: IdParts) -> list[IdParts]:
        """Return the best ids that fields give for listed records. `prefix` is a file's id, or empty."""
        # The same record twice is one entity, unless its position is part of it.
        distinct = self.records if self.needs_position else _distinct(self.records)
        if not prefix:
            return list(islice(_field_ids(distinct), 2))
        ids: list[IdParts] = []
        # A bare value, or a record that several files list, belongs to each file and so needs the prefix.
        if len(distinct) == len(self.records) and [*self.records[0]] != ["value"]:
            ids += islice(_field_ids(distinct), 1)
        # An id with the prefix need only be unique within a file, so the longest list is its test.
        longest = max((_list_at(file.document, self.location.keys) for file in self.group.sample), key=len)
        if longest:
            ids += ([*prefix, *parts] for parts in islice(_field_ids(_distinct(longest)), 2))
        return ids


def find_candidates(group: Group) -> list[Candidate]:
    """Return the collections that a group could give.

    A single file gives a candidate for each of its lists and lookup tables. Many files usually give one
    candidate, in which each file is an entity, unless the files are lists or only wrap a list.
    """
    documents = [file.document for file in group.sample]
    dicts = [document for document in documents if is_mapping(document)]
    is_xml = group.options.format == "xml"
    containers: list[Container] = []
    for document in documents:
        containers += shapes.find_containers(document, Location(), lookup_tables=not is_xml)
    listed = _collect(group, containers)
    if len(group.paths) == 1 and listed:
        return listed[:MAX_CANDIDATES_PER_FILE]
    # Each file is taken for a lookup table, even if it has one entry, as in `{"Kenya": {...}}`.
    if len(group.paths) == 1 or most(is_keyed_by_name, group.sample):
        return _collect(group, ((Location(keyed=True), document) for document in dicts))
    if most(shapes.holds_many_records, documents):
        return [candidate for candidate in listed if not candidate.location.path][:1]

    files = _one_record_per_file(group, dicts)
    all_values = sum(1 for _ in leaves(files.records))
    are_entities = _have_unique_field(files.records) or most(_contains_own_name, group.sample)
    if not are_entities:
        for candidate in listed:
            if _is_bulk(candidate, all_values):
                return [candidate]
    if not files.location.path:
        inner_lists = (container for record in files.records for container in shapes.find_inner_lists(record))
        for inner in _collect(group, inner_lists):
            if len(inner.records) >= MIN_INNER_LIST_ITEMS * len(documents) and _is_bulk(inner, all_values):
                return [files, inner]
    return [files]


def _is_bulk(candidate: Candidate, all_values: int) -> bool:
    """Return whether a list or lookup table inside the files makes up most of the sample's `all_values`.

    The whole document doesn't count, and neither does a list of bare values or one with too few items.
    """
    has_fields = candidate.records[0].keys() != {"value"} or candidate.location.keyed
    is_plural = len(candidate.records) > MIN_BULK_ITEMS * len(candidate.group.sample)
    is_most = sum(1 for _ in leaves(candidate.records)) > MIN_BULK_SHARE * all_values
    return bool(candidate.location.path) and has_fields and is_plural and is_most


def _collect(group: Group, containers: Iterable[Container]) -> list[Candidate]:
    """Join the containers at each location into one candidate. The one with the most records comes first."""
    records: defaultdict[Location, list[Record]] = defaultdict(list)
    keys: defaultdict[Location, list[str]] = defaultdict(list)
    for location, container in containers:
        records[location] += map(_as_record, container.values() if location.keyed else container)
        if location.keyed:
            keys[location] += container.keys()
    candidates = [Candidate(group, at, items, keys[at]) for at, items in records.items() if items]
    return sorted(candidates, key=lambda candidate: -len(candidate.records))


def _list_at(value: Any, keys: tuple[str, ...]) -> list[Any]:
    """Return the list that the keys lead to, or an empty one. Lists on the way are flattened."""
    for key in keys:
        if is_list(value):
            value = [item for parent in value for item in _list_at(parent, (key,))]
        else:
            value = value.get(key) if is_mapping(value) else None
    return value if is_list(value) else []


def _as_record(item: Any) -> Record:
    return item if is_mapping(item) else {"value": item}


def _distinct(items: list[Any]) -> list[Record]:
    """Return the items as records, without repeats."""
    return list({repr(record): record for record in map(_as_record, items)}.values())


def _one_record_per_file(group: Group, documents: list[Record]) -> Candidate:
    """Return the candidate in which each file is one record.

    In XML, the record is the element inside the root and any further elements that only wrap it.
    """
    location = Location()
    while group.options.format == "xml":
        # Names that start with `@` or `#` are attributes and text, not elements.
        children = {name for document in documents for name in document if name[0] not in "@#"}
        name = next(iter(children), "")
        if len(children) != 1 or not all(is_mapping(document.get(name)) for document in documents):
            break
        # Below the root, an element with a unique field of its own is the record, and no wrapper.
        if location.path and _have_unique_field(documents):
            break
        location = location.child(name)
        documents = [document[name] for document in documents]
    return Candidate(group, location, documents, [], one_record_per_file=True)


def _have_unique_field(records: list[Record]) -> bool:
    """Return whether one top-level field tells the records apart. Mere wrappers of a list have none."""
    scalars = [{key: value for key, value in r.items() if isinstance(value, str | int)} for r in records]
    return len(next(_field_ids(scalars), ())) == 1


def _contains_own_name(file: SampledFile) -> bool:
    """Return whether a file has its own name in its top two levels, like `metadata.name: a` in `a.yaml`."""
    if not is_mapping(file.document):
        return False
    stem = file_name(file.path).rpartition(".")[0]
    without_lists = {key: value for key, value in file.document.items() if not is_list(value)}
    return any(value == stem and field.count(".") <= 1 for field, value in leaves(without_lists))


class _Column(NamedTuple):
    """One field across all the records: the rank of its name, and its value in each record as text."""

    rank: int
    values: list[str]


def _field_ids(records: list[Record], *, id_names_only: bool = False) -> Iterator[IdParts]:
    """Yield ids made from fields, under which no two of the records are the same.

    Single fields come first, then a field with a fallback (`slug || title`), then combinations of fields.
    With `id_names_only`, only single fields with a name such as `id` or `code` are yielded.
    """
    columns = _columns(records)
    distinct = {field: len(set(column.values)) for field, column in columns.items()}

    def preference(field: str) -> tuple[int, bool, bool]:
        """Order fields by name, then by whether they are nearly unique, then by the look of a value."""
        rank, values = columns[field]
        often_repeats = distinct[field] < NEARLY_UNIQUE_SHARE * len(records)
        return rank, often_repeats, not _LIKE_AN_ID.fullmatch(values[0])

    fields = sorted(columns, key=preference)
    unique = [field for field in fields if distinct[field] == len(records)]
    if id_names_only:
        yield from ([field] for field in unique if columns[field].rank < _FIRST_DOUBTFUL_RANK)
        return
    yield from ([field] for field in unique)
    for field in fields[:MAX_COMBINED_FIELDS]:
        # Only a plain identifier is tried as a fallback.
        if field == quote_key(field):
            yield from _ids_with_fallback(records, field, columns[field].values)
    partly_unique = [field for field in fields if 1 < distinct[field] < len(records)][:MAX_COMBINED_FIELDS]
    for count in range(2, MAX_ID_PARTS + 1):
        for parts in combinations(partly_unique, count):
            if len(set(zip(*(columns[field].values for field in parts), strict=True))) == len(records):
                yield list(parts)


def _ids_with_fallback(records: list[Record], fallback: str, values: list[str]) -> Iterator[IdParts]:
    """Yield ids such as `slug || title`, for an id field that only some records have.

    `fallback` is the field that identifies the other records, and `values` has its value in every record.
    """
    for key in sorted(key for key in set[str]().union(*records) if _rank((key,)) < _FIRST_DOUBTFUL_RANK):
        ids = [record.get(key) or value for record, value in zip(records, values, strict=True)]
        if all(isinstance(value, str) for value in ids) and len(set(ids)) == len(records):
            yield [f"{quote_key(key)} || {fallback}"]


def _columns(records: list[Record]) -> dict[str, _Column]:
    """Return the fields that could be part of an id, each under the expression that reads it.

    Such a field has a scalar in every record that is neither blank nor a bool. Fractions are measurements,
    unless the field is named like an id. A field that is too long is left out, but a long pattern is hashed.
    """
    columns: dict[str, _Column] = {}
    for keys in sorted(_field_paths(records[0]), key=_rank)[:MAX_COMPARED_FIELDS]:
        values = [_value_at(record, keys) for record in records]
        texts = [(scalar_to_text(value) or "").strip() for value in values]
        column = _Column(_rank(keys), texts)
        is_measurement = column.rank == len(_ID_NAMES) and any(map(_is_fraction, texts))
        if all(texts) and not is_measurement and not any(isinstance(value, bool) for value in values):
            path = ".".join(map(quote_key, keys))
            if max(len(text.encode(errors="replace")) for text in texts) * MAX_ID_PARTS < MAX_ID_BYTES:
                columns[field_expression(keys[0]) if len(keys) == 1 else path] = column
            elif _PATTERN_FIELD.fullmatch(keys[-1]):
                columns[f"hash({path})"] = column
    return columns


def _is_fraction(text: str) -> bool:
    return "." in text and text.lstrip("-+").replace(".", "", 1).isdigit()


def _field_paths(record: Record) -> Iterator[tuple[str, ...]]:
    """Yield the keys that lead to each field of the top two levels, except a top-level `body`.

    That field holds the prose of a Markdown file.
    """
    for key, value in record.items():
        if is_mapping(value) and not is_wrapper(value):
            yield from ((key, inner) for inner in value)
        elif key and key != "body":
            yield (key,)


def _rank(keys: tuple[str, ...]) -> int:
    """Return how much a field's name looks like an id's, from 0 for `id` upwards."""
    name = ".".join(keys)
    return next((rank for rank, names in enumerate(_ID_NAMES) if names.fullmatch(name)), len(_ID_NAMES))


def _value_at(value: Any, keys: tuple[str, ...]) -> Any:
    """Return the value that the keys lead to, or None. Extended JSON such as `{"$oid": ...}` is unwrapped."""
    for key in keys:
        value = value.get(key) if is_mapping(value) else None
    return to_plain_json(value) if is_wrapper(value) else value


def _file_id(paths: list[str]) -> IdParts:
    """Return the shortest id that tells the files apart: their stem, their folder, both, or their path."""
    names = [("", *path.rsplit("/", 2))[-2:] for path in paths]
    pairs = [(folder, name.rpartition(".")[0] or name) for folder, name in names]
    stems = {stem for _, stem in pairs}
    if len(stems) == len(paths):
        return ["$stem"]
    if all(folder for folder, _ in pairs) and len(set(pairs)) == len(paths):
        return ["$dir"] if len(stems) == 1 else ["$dir", "$stem"]
    return ["$path"]
