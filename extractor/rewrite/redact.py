"""`redact`: erasing entities or fields from every version."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from ...shared.errors import UsageError
from ...shared.format.model import Change, Findings, Redaction
from ...shared.format.redacting import Redactor, id_digest
from ...shared.log.address import Address
from ...shared.log.storage import StrPath
from ...shared.progress import Progress, no_progress
from ...shared.records.settings import check_collection_name
from ...shared.text import timestamp
from .result import Confirm, RewriteResult
from .rewriting import Past, Terms, opened_past
from .search import Search, Survey

OUT_OF_REACH = (
    "This can't reach git itself, backups and snapshots of the log or a database, a bucket's old versions, "
    "MongoDB's oplog and free space, or caches on other machines. If it was a secret, rotate it."
)


def redact(
    changelogs: Address,
    collection: str,
    *,
    ids: Sequence[str] = (),
    fields: Sequence[str] = (),
    even_if_absent: bool = False,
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
        if not even_if_absent:
            past.log.require_collection(collection)
        known = past.head.trailer.redactions
        earlier = Redactor(each for each in known if each.collection == collection)
        survey = Survey(past, check_collection_name(collection), ids, fields)
        search = Search(survey.texts)
        if earlier.covers(ids, fields):
            result = past.untouched()
            for section in past.sections("searching"):
                search.watch_findings(section.findings())
                for batch in section.batches():
                    search.watch(batch)
            result.findings += search.findings()
        else:
            if not even_if_absent:
                survey.require_found(earlier)
            # One for the whole log, so that a collection can take over the redactions of several.
            salt = next((each.salt for each in known if each.salt), os.urandom(8).hex()) if ids else ""
            digests = [id_digest(salt, name) for name in (*ids, *sorted(survey.for_any_tag))]
            added = Redaction(collection, timestamp(), fields, digests, salt, bool(survey.for_any_tag))
            result = _rewrite(past, added, search)
            if survey.bound_to_a_tag:
                result.findings.append(
                    f"Each tag has entities of its own in `{collection}`, so the next brings this one under "
                    "another id. Leave it out with `where`, or make `$tag` a part of its own in `id`."
                )
        if not dry_run:
            past.log.storage.clear_drafts()
            _clear_cache(past.terms.cache, {revision.source for revision in past.revisions})
    result.notes += [
        "Each database follows at its next import, and each copy at its next `copy`.",
        OUT_OF_REACH,
    ]
    return result


def _rewrite(past: Past, added: Redaction, search: Search) -> RewriteResult:
    collection = added.collection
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
        rewriting.result.findings += search.findings()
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
    """The sources' mirrors, the logs that `check` keeps, and the snapshots that release 1.0.0 kept."""
    mirrors = [path for path in cache.glob("git/*.git") if path.name.rpartition("-")[0] in sources]
    for folder in (*mirrors, *cache.glob("check"), *cache.glob("snapshots")):
        shutil.rmtree(folder)
