"""Looking through the past: for what a redaction is to erase, and for what is left of it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from ...shared.errors import UsageError
from ...shared.format import codec
from ...shared.format.model import Change, Findings
from ...shared.format.redacting import Redactor, for_any_tag
from ...shared.queries.deltas import leaves
from ...shared.records.fields import is_list, is_mapping
from ...shared.records.paths import paths
from ...shared.records.storable import decode, yaml_safe
from ...shared.text import a_few, did_you_mean
from .rewriting import Past

# What is left is searched for the erased texts, unless they are too many, or short enough to be chance.
_MOST_SEARCHED = 50
_SHORTEST_SEARCHED = 8


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif is_mapping(value) or is_list(value):
        for item in value.values() if is_mapping(value) else value:
            yield from _texts(item)


class Survey:
    """What the past has of the ids and fields. A mistyped name must not pass for a redaction."""

    def __init__(self, past: Past, collection: str, ids: Sequence[str], fields: Sequence[str]) -> None:
        self.texts = set[str]() if fields else set(ids)
        # Where each tag has entities of its own: the ids with any tag, and those that can't be told so.
        self.for_any_tag: set[str] = set()
        self.bound_to_a_tag: set[str] = set()
        self._past, self._collection = past, collection
        self._ids, self._fields = dict.fromkeys(ids), fields
        self._known_ids: set[str] = set()
        self._known_fields: set[str] = set()
        self._found: set[str] = set()
        for section in past.sections("searching"):
            for change in section.changes() if collection in section.revision.counts else ():
                if change.collection == collection and change.op != "remove":
                    self._see(change.id, bytes(change.doc))
                    self._see_tag(change.id, change.place.tag)
            self._see_findings(section.findings(), collection)

    def require_found(self, earlier: Redactor) -> None:
        has_base = self._past.log.first > 1
        advice = " If only a pinned database or git still has it, add --even-if-absent." if has_base else ""
        for name in self._ids:
            if name not in self._known_ids and not earlier.erases(name):
                hint = did_you_mean(name, self._known_ids)
                raise UsageError(
                    f"No version in the log of `{self._collection}` has the id `{name}`.{hint}{advice}"
                )
        ids = [*self._ids]
        for field in self._fields:
            if field not in self._found and not earlier.covers(ids, [field]):
                whose = (
                    f"`{ids[0]}`" if len(ids) == 1 else "those entities" if ids else f"`{self._collection}`"
                )
                hint = did_you_mean(field, self._known_fields)
                raise UsageError(f"No version of {whose} has the field `{field}`.{hint}{advice}")

    def _see_tag(self, entity_id: str, tag: str) -> None:
        if tag and entity_id in self._ids:
            if general := for_any_tag(entity_id, tag):
                self.for_any_tag.add(general)
            else:
                self.bound_to_a_tag.add(entity_id)

    def _see(self, entity_id: str, doc: bytes) -> None:
        if self._ids:
            self._known_ids.add(entity_id)
        if self._fields and (entity_id in self._ids or not self._ids):
            record = decode(doc)
            if len(self._known_fields) < 1000 and not self._found:
                self._known_fields.update(".".join(map(str, path)) for path, _ in leaves(record))
            for field in self._fields:
                if found := paths(field).found(record):
                    self._found.add(field)
                    self.texts.update(islice(_texts(found), 0 if len(self.texts) > _MOST_SEARCHED else None))

    def _see_findings(self, findings: Findings, collection: str) -> None:
        """A record that lost to another, or was rejected, is in no change."""
        for note in (note for note in findings.claims if note.collection == collection):
            for name in (note.id, *note.more):
                for claim in note.claims or ():
                    self._see(name, bytes(claim.doc) or b"{}")
        for problem in (problem for problem in findings.problems if problem.collection == collection):
            self._known_ids.add(problem.record or "")
            self._found.add(problem.field)


class Search:
    """Where the erased texts still stand, as in another field or collection."""

    def __init__(self, texts: set[str]) -> None:
        self._places: dict[str, None] = {}
        wanted = (
            [text for text in texts if len(text) >= _SHORTEST_SEARCHED]
            if len(texts) <= _MOST_SEARCHED
            else []
        )
        spelled = [re.escape(yaml_safe(msgspec.json.encode(text))[1:-1]) for text in wanted]
        self._find = re.compile(b"|".join(spelled)).search if spelled else None

    def watch(self, changes: list[Change]) -> None:
        """An action's name that has one is dropped, since it is only a label."""
        if self._find and self._find(codec.encode_changes(changes)):
            for change in changes:
                change.action = "" if self._has(change.action) else change.action
                if self._find(codec.encode_changes([change])):
                    self._places[self._place(change)] = None

    def _has(self, value: object) -> bool:
        return bool(self._find and self._find(yaml_safe(msgspec.json.encode(value))))

    def _place(self, change: Change) -> str:
        for path, value in leaves(decode(bytes(change.doc) or b"{}")):
            if self._has([path, value]):
                return f"the field `{'.'.join(map(str, path))}` of `{change.collection}`"
        return f"{'an id' if self._has(change.id) else 'a path'} of `{change.collection}`"

    def watch_findings(self, findings: Findings) -> None:
        if self._find and self._find(codec.encode_fields(findings)):
            self._places["the problems or claims"] = None

    def findings(self) -> list[str]:
        advice = "Redact that field or entity too. A path goes only with every entity of its file."
        return [f"An erased text also stands in {a_few(self._places)}, which this leaves. {advice}"] * bool(
            self._places
        )
