"""`redact`: erasing entities or fields from every version."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import structs

from ...shared.errors import UsageError
from ...shared.format import codec
from ...shared.format.model import Change, Findings, Redaction
from ...shared.format.redacting import Redactor, id_digest
from ...shared.log.address import Address
from ...shared.log.storage import StrPath
from ...shared.progress import Progress, no_progress
from ...shared.queries.deltas import leaves
from ...shared.records.fields import is_list, is_mapping
from ...shared.records.paths import paths
from ...shared.records.storable import decode, yaml_safe
from ...shared.text import a_few, did_you_mean, timestamp
from .result import Confirm, RewriteResult
from .rewriting import Past, Terms, opened_past

OUT_OF_REACH = (
    "This can't reach git itself, backups and snapshots of the log or a database, a bucket's old versions, "
    "MongoDB's oplog and free space, or caches on other machines. If it was a secret, rotate it."
)
# What is left is searched for the erased texts, unless they are too many, or short enough to be chance.
_MOST_SEARCHED = 50
_SHORTEST_SEARCHED = 8


def redact(
    changelogs: Address,
    collection: str,
    *,
    ids: Sequence[str] = (),
    fields: Sequence[str] = (),
    dry_run: bool = False,
    cache: StrPath | None = None,
    signing_key: StrPath | None = None,
    trust: StrPath | None = None,
    confirm: Confirm | None = None,
    progress: Progress = no_progress,
) -> RewriteResult:
    """Erase these entities, or these fields of every entity, or these fields of these, for good."""
    ids, fields = ([*dict.fromkeys([given] if isinstance(given, str) else given)] for given in (ids, fields))
    if not ids and not fields:
        raise UsageError("Say what to erase with --id, --field or both.")
    with opened_past(changelogs, Terms.of(cache, dry_run, signing_key, trust, confirm, progress)) as past:
        past.log.require_collection(collection)
        earlier = [each for each in past.head.trailer.redactions if each.collection == collection]
        if _is_covered(Redactor(earlier), ids, fields):
            result = past.untouched()
        else:
            salt = next((each.salt for each in earlier if each.salt), os.urandom(8).hex()) if ids else ""
            added = Redaction(collection, timestamp(), fields, [id_digest(salt, name) for name in ids], salt)
            result = _rewrite(past, added, _Survey(past, collection, ids, fields, Redactor(earlier)))
        if not dry_run:
            past.log.storage.clear_drafts()
            _clear_cache(past.terms.cache, {revision.source for revision in past.revisions})
    result.notes += [
        "Each database follows at its next import, and each copy at its next `copy`.",
        OUT_OF_REACH,
    ]
    return result


def _is_covered(earlier: Redactor, ids: Sequence[str], fields: Sequence[str]) -> bool:
    return all(
        earlier.erases(name) or (bool(fields) and set(fields) <= set(earlier.fields_of(name)))
        for name in ids or [""]
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif is_mapping(value) or is_list(value):
        for item in value.values() if is_mapping(value) else value:
            yield from _texts(item)


class _Survey:
    """What the past has of the ids and fields. A mistyped name must not pass for a redaction."""

    def __init__(
        self, past: Past, collection: str, ids: Sequence[str], fields: Sequence[str], earlier: Redactor
    ) -> None:
        self.texts = set[str]() if fields else set(ids)
        self._ids, self._fields = set(ids), fields
        self._known_ids: set[str] = set()
        self._known_fields: set[str] = set()
        self._found: set[str] = set()
        for section in past.sections("searching"):
            for change in section.changes() if collection in section.revision.counts else ():
                if change.collection == collection and change.op != "remove":
                    self._see(change.id, bytes(change.doc))
            self._see_findings(section.findings(), collection)
        for name in (name for name in ids if name not in self._known_ids and not earlier.erases(name)):
            raise UsageError(
                f"`{collection}` has never had the id `{name}`.{did_you_mean(name, self._known_ids)}"
            )
        for field in (
            field for field in fields if field not in self._found and not _is_covered(earlier, ids, [field])
        ):
            whose = f"`{ids[0]}`" if len(ids) == 1 else "those entities" if ids else f"`{collection}`"
            raise UsageError(
                f"No version of {whose} has the field `{field}`.{did_you_mean(field, self._known_fields)}"
            )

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


class _Search:
    """Where the erased texts still stand, as in another field or collection."""

    def __init__(self, texts: set[str]) -> None:
        self.places: dict[str, None] = {}
        wanted = (
            [text for text in texts if len(text) >= _SHORTEST_SEARCHED]
            if len(texts) <= _MOST_SEARCHED
            else []
        )
        spelled = [re.escape(yaml_safe(msgspec.json.encode(text))[1:-1]) for text in wanted]
        self._find = re.compile(b"|".join(spelled)).search if spelled else None

    def watch(self, changes: list[Change]) -> None:
        if self._find and self._find(codec.encode_changes(changes)):
            for change in changes:
                if self._find(codec.encode_changes([change])):
                    self.places[self._place(change)] = None

    def _place(self, change: Change) -> str:
        assert self._find
        fields = leaves(decode(bytes(change.doc) or b"{}"))
        for path, value in fields:
            if self._find(yaml_safe(msgspec.json.encode(value))):
                return f"the field `{'.'.join(map(str, path))}` of `{change.collection}`"
        return f"an id, key, path or action of `{change.collection}`"

    def watch_findings(self, findings: Findings) -> None:
        if self._find and self._find(codec.encode_fields(findings)):
            self.places["the problems or claims"] = None


def _rewrite(past: Past, added: Redaction, survey: _Survey) -> RewriteResult:
    search, collection = _Search(survey.texts), added.collection
    with past.rewriting("redact", [added]) as rewriting:
        redactor = rewriting.state.redactors[collection]

        def left_of(batches: Iterable[list[Change]]) -> Iterator[Change]:
            for batch in batches:
                left = [
                    change for change in batch if change.collection != collection or _redact(redactor, change)
                ]
                search.watch(left)
                yield from left

        rewriting.begin_with_everything()
        for section in past.sections("redacting"):
            findings = _redacted(redactor, collection, section.findings())
            search.watch_findings(findings)
            rewriting.repeat(section.point, section.revision, left_of(section.batches()), findings)
        if search.places:
            rewriting.result.findings.append(
                f"An erased text also stands in {a_few(search.places)}, which this leaves. Redact that too."
            )
        return rewriting.publish()


def _redact(redactor: Redactor, change: Change) -> bool:
    """In place. Returns whether anything is left of the change."""
    if change.op != "remove":
        change.doc = redactor.stored_doc(change.id, bytes(change.doc)) or b""
    return not redactor.erases(change.id)


def _redacted(redactor: Redactor, collection: str, findings: Findings) -> Findings:
    left = Findings(resolved=findings.resolved)
    for found in findings.problems:
        if kept := redactor.problem(found) if found.collection == collection else found:
            left.problems.append(structs.replace(kept, detail=""))
        else:  # It can have been about other entities until now.
            left.resolved.append(found.key)
    for note in findings.claims:
        left.claims += filter(None, [redactor.note(note) if note.collection == collection else note])
    return left


def _clear_cache(cache: Path, sources: set[str]) -> None:
    """The mirrors of the sources, and the snapshots that release 1.0.0 kept."""
    mirrors = [path for path in cache.glob("git/*.git") if path.name.rpartition("-")[0] in sources]
    for folder in (*mirrors, *cache.glob("snapshots")):
        shutil.rmtree(folder)
