"""The collections that a group of files could give, judged by its sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from ...shared.records.fields import Record, is_list, is_mapping
from ..config.load import safe_name
from ..formats.base import as_written
from .groups import Group, is_under_its_name
from .ids import BY_CONTENT, BY_POSITION, Id, field_ids, file_id, is_rule_list
from .library import Sampled
from .roles import file_name, folder_of
from .shapes import Place, holds_many, inner_lists, leaves, places

# A list inside files is their point when it has this share of their values.
BULK = 0.5
FEWEST_ENVELOPED_ITEMS = 1.5
# Files that are entities themselves also give such a list, when it has this many items a file.
FEWEST_INNER_ITEMS = 20
WEIGHED_RECORDS = 200
# Past this, a longer record says no more about what matters: it has prose or geometry.
FULL_RECORD_CHARACTERS = 1000
MOST_LISTS_IN_A_FILE = 12
MOST_ODD_KEYS = 3

_VAGUE_NAMES = frozenset(("records", "data", "db", "src", "source", "lib", "index", "all", "content", "list"))


@dataclass
class Candidate:
    group: Group
    place: Place
    # Those of the sample, with their keys where they have some.
    records: list[Record]
    keys: list[str]
    # Whether each file is one record.
    whole_files: bool = False

    @property
    def entities(self) -> int:
        """An estimate."""
        return (len(self.records) - len(self.odd_keys)) * len(self.group.paths) // len(self.group.sample)

    @cached_property
    def record_characters(self) -> float:
        some = self.records[:: len(self.records) // WEIGHED_RECORDS + 1]
        sizes = [sum(len(str(value)) for _, value in islice(leaves(record), 500)) for record in some]
        key = len(self.keys[0]) if self.keys else 0
        return sum(min(key + size, FULL_RECORD_CHARACTERS) for size in sizes) / len(sizes)

    @cached_property
    def words(self) -> set[str]:
        """Its keys and its first values, which a copy in another format has too."""
        values = (as_written(value) for record in self.records for _, value in islice(leaves(record), 30))
        return {text for text in (*self.keys, *values) if text and any(map(str.isalpha, text[:20]))}

    @cached_property
    def is_ordered(self) -> bool:
        is_listed = not self.whole_files and not self.place.keyed
        return is_listed and is_rule_list(self.records) and not any("position" in r for r in self.records)

    @cached_property
    def odd_keys(self) -> list[str]:
        """The few entries among keyed records that are no record, such as `$schema`."""
        odd = {key for key, record in zip(self.keys, self.records, strict=False) if [*record] == ["value"]}
        is_few = len(odd) <= MOST_ODD_KEYS and len(odd) * 2 < len(set(self.keys))
        return sorted(key for key in odd if is_few and re.fullmatch(r"[\w$@#/. -]{1,100}", key))

    @cached_property
    def names_its_folder(self) -> bool:
        """Whether its files say which entity their folder is, as a manifest does."""
        folders = (file_name(folder_of(file.path)) for file in self.group.sample)
        named = sum(folder in record.values() for folder, record in zip(folders, self.records, strict=False))
        return self.whole_files and named * 2 > len(self.records)

    def name(self, source: str, *, among_others: bool) -> str:
        last = file_name(self.group.place.rstrip("/"))
        own = safe_name(last if self.group.paths[1:] else last.rpartition(".")[0] or last)
        inner = safe_name(self.place.keys[-1]) if self.place.keys else ""
        if inner and (among_others or own.lower() in _VAGUE_NAMES) and inner.lower() not in _VAGUE_NAMES:
            return inner
        return source if own.lower() in _VAGUE_NAMES or not own else own

    def mappings(self) -> Iterator[Record]:
        """Its keys with each choice of id."""
        others = {
            "where": " && ".join(f"$key != '{key}'" for key in self.odd_keys),
            "set": {"position": BY_POSITION} if self.is_ordered else {},
        }
        choices = [(self.place.path, (*parts,)) for parts in self._ids()]
        if self.whole_files and not self.place.path:  # A list among them is one record too.
            choices.append(("[@]", (*file_id(self.group.paths),)))
        for records, parts in dict.fromkeys(choices):
            keys = {"records": records, "id": [*parts] if parts[1:] else parts[0], **others}
            yield {key: value for key, value in keys.items() if value}

    def _ids(self) -> list[Id]:
        """The likeliest first. The last tells any records apart."""
        of_file = file_id(self.group.paths)
        if self.whole_files:
            return [*islice(field_ids(self.records, sure_only=True), 1), of_file, ["$path"]]
        scope = of_file if self.group.paths[1:] else []
        if self.place.keyed:
            return [["$key"], [*scope, "$key"], ["$path", "$key"]]
        # The same record twice is one entity, unless its position is part of it.
        distinct = self.records if self.is_ordered else [*{repr(r): r for r in self.records}.values()]
        found = [*islice(field_ids(distinct), 1 if scope else 2)]
        if scope:
            longest = max((_items(file.document, self.place) for file in self.group.sample), key=len)
            within = [*{repr(item): item for item in map(_as_record, longest)}.values()]
            scoped = [[*scope, *parts] for parts in islice(field_ids(within), 2)] if within else []
            # What several files list belongs to each of them.
            stand_alone = len(distinct) == len(self.records) and [*self.records[0]] != ["value"]
            found = [*(found if stand_alone else []), *scoped]
        is_table = self.group.reading.format in ("csv", "tsv", "xlsx")
        by_content = [] if self.is_ordered or is_table else [[*scope, BY_CONTENT]]
        if is_table and not self.group.reading.columns:  # The reader's name for a column that has none.
            found = [parts for parts in found if not any(re.fullmatch(r"column_\d+", part) for part in parts)]
        return [*found, *by_content, [*scope, BY_POSITION]]


def candidates(group: Group) -> list[Candidate]:
    documents = [file.document for file in group.sample]
    listed = _gathered(group, (found for document in documents for found in _places(group, document)))
    if len(group.paths) == 1:
        if listed or not is_mapping(documents[0]):
            return listed[:MOST_LISTS_IN_A_FILE]
        entries = [*documents[0].values()]
        return [Candidate(group, Place(keyed=True), [*map(_as_record, entries)], [*documents[0]])]
    if sum(map(is_under_its_name, group.sample)) * 2 > len(documents):
        named = [document for document in documents if is_mapping(document)]
        return _gathered(group, ((Place(keyed=True), [*each.values()], [*each]) for each in named))
    if sum(map(holds_many, documents)) * 2 > len(documents):
        return [candidate for candidate in listed if not candidate.place.path][:1]
    files = _whole_files(group, [document for document in documents if is_mapping(document)])
    values = sum(1 for _ in leaves(files.records))

    def is_bulk(candidate: Candidate) -> bool:
        has_fields = candidate.records[0].keys() != {"value"} or candidate.place.keyed
        is_plural = len(candidate.records) > FEWEST_ENVELOPED_ITEMS * len(documents)
        is_most = sum(1 for _ in leaves(candidate.records)) > BULK * values
        return bool(candidate.place.path) and has_fields and is_plural and is_most

    are_entities = _name_themselves(files.records) or _repeat_their_names(group)
    if not are_entities and (bulk := [*filter(is_bulk, listed)]):
        return bulk[:1]
    inner = _gathered(group, ((p, items, []) for doc in files.records for p, items in inner_lists(doc)))
    many = [each for each in inner if len(each.records) >= FEWEST_INNER_ITEMS * len(documents)]
    return [files, *([] if files.place.path else [*filter(is_bulk, many)][:1])]


_Found = tuple[Place, list[Any], list[str]]


def _places(group: Group, document: Any) -> Iterator[_Found]:
    for place, items in places(document, Place(), keys=group.reading.format != "xml"):
        yield place, items, [*_holder(document, place)] if place.keyed else []


def _holder(document: Any, place: Place) -> Any:
    for key in place.keys:
        if is_list(document):
            document = [item for holder in document for item in _items(holder, Place(keys=(key,)))]
        else:
            document = document.get(key) if is_mapping(document) else None
    return document


def _items(document: Any, place: Place) -> list[Any]:
    found = _holder(document, place)
    return found if is_list(found) else []


def _gathered(group: Group, found: Iterable[_Found]) -> list[Candidate]:
    """One for each place, the one with the most records first."""
    records: defaultdict[Place, list[Record]] = defaultdict(list)
    keys: defaultdict[Place, list[str]] = defaultdict(list)
    for place, items, their_keys in found:
        records[place] += map(_as_record, items)
        keys[place] += their_keys
    listed = [Candidate(group, place, items, keys[place]) for place, items in records.items() if items]
    return sorted(listed, key=lambda candidate: -len(candidate.records))


def _as_record(item: Any) -> Record:
    return item if is_mapping(item) else {"value": item}


def _whole_files(group: Group, documents: list[Record]) -> Candidate:
    """In XML, the record is the element inside those that only wrap it."""
    place = Place()
    while group.reading.format == "xml":
        children = Counter(name for document in documents for name in document if name[0] not in "@#")
        name = next(iter(children), "")
        if len(children) != 1 or not all(is_mapping(document.get(name)) for document in documents):
            break
        if place.path and _name_themselves(documents):
            break
        place, documents = place.below(name), [document[name] for document in documents]
    return Candidate(group, place, documents, [], whole_files=True)


def _name_themselves(records: list[Record]) -> bool:
    """Whether files have a field of their own that tells them apart, unlike envelopes around a list."""
    own = [
        {key: value for key, value in record.items() if isinstance(value, str | int)} for record in records
    ]
    return any(len(parts) == 1 for parts in islice(field_ids(own), 1))


def _repeat_their_names(group: Group) -> bool:
    """Whether most have their file's name near the top, as in `metadata.name`."""

    def has_its_name(file: Sampled) -> bool:
        stem = file_name(file.path).rpartition(".")[0]
        return any(
            value == stem and field.count(".") <= 1 for field, value in leaves(_without_lists(file.document))
        )

    return sum(map(has_its_name, group.sample)) * 2 > len(group.sample)


def _without_lists(document: Any) -> Record:
    return (
        {key: value for key, value in document.items() if not is_list(value)} if is_mapping(document) else {}
    )
