"""The state: what the log says after its last run, and what has been recorded since."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import structs

from ...shared.errors import UsageError
from ...shared.format.claims import ClaimsToId, is_held
from ...shared.format.model import (
    Change,
    Claim,
    ClaimNote,
    Cursor,
    Findings,
    Place,
    Problem,
    Redaction,
    RevisionHead,
    classify_change,
)
from ...shared.format.redacting import redactors
from ...shared.log.changelog import Changelog
from ...shared.records.settings import Settings, WriterKind, check_distinct
from ...shared.records.spool import Spooled
from ...shared.records.storable import Storable
from ...shared.state.entry import KnownTags, follow_tags
from ...shared.state.fold import Entities, Fold

# A storable record, in memory or in the spool.
Kept = Storable | Spooled

_WRITERS = {"mapping": "a mapping in the config", "handler": "a handler", "program": "a `record()` program"}


class State:
    """It alone creates a Change, and takes only storable values. What it hands out is for reading."""

    def __init__(self, fold: Fold, run: int, head: Changelog | None, redactions: list[Redaction]) -> None:
        """The fold stands at the head, and goes on with what is recorded as that run."""
        self._fold = fold
        self.spool = fold.spool
        self.redactions = redactions
        self.redactors = redactors(redactions)
        self._run = run
        self._settings = dict(head.collections if head else {})
        self._cursors = dict(head.trailer.sources if head else {})
        self._sizes = Counter(head.trailer.entities if head else {})
        self.sizes_before_rebuild: Mapping[str, int] = {}
        still_open, self._claims = fold.ledger.findings()
        self._problems: dict[str, Problem] = {}
        self._by_collection: defaultdict[str, set[str]] = defaultdict(set)
        for opening in still_open.values():
            self._open(opening.problem)
        self._tags = fold.ledger.tags()
        self._revision = RevisionHead("", "", None, "")
        self._changes: list[Change] = []
        self._findings = Findings()
        self._new_problems: set[str] = set()
        self._details: dict[str, str] = {}

    # Reading

    @property
    def settings(self) -> Mapping[str, Settings]:
        return self._settings

    @property
    def cursors(self) -> Mapping[str, Cursor]:
        return self._cursors

    @property
    def problems(self) -> Mapping[str, Problem]:
        """Those that are open, by key."""
        return self._problems

    def tags(self, source: str) -> KnownTags:
        return self._tags.get(source, {})

    def heads(self, source: str) -> set[str]:
        """Its commits that were recorded. Nothing but the log knows which were once the head."""
        recorded = (revision for _, revision in self._fold.ledger.revisions() if revision.source == source)
        return {revision.commit for revision in recorded if revision.commit and not revision.aside}

    @property
    def rereading(self) -> bool:
        """Whether the revision that is being recorded has the files that were read last, under new rules."""
        return bool(self._revision.rereads)

    def entities(self, collection: str) -> Entities:
        return self._fold.entities[collection]

    def size(self, collection: str) -> int:
        return self._sizes[collection]

    def claims(self, collection: str) -> Mapping[str, ClaimsToId]:
        """By id, where they are anything other than the entity's own file alone."""
        return self._claims.of(collection)

    def problems_of(self, collection: str) -> list[Problem]:
        return [
            self._problems[key] for key in sorted(self._by_collection[collection]) if key in self._problems
        ]

    def count_held(self, collection: str) -> int:
        entities = self.entities(collection)
        return sum(is_held(claims) and name in entities for name, claims in self.claims(collection).items())

    def is_new(self, key: str) -> bool:
        """Whether the problem has opened, or got worse, since the state was restored."""
        return key in self._new_problems

    def detail(self, key: str) -> str:
        """What is known of the problem beyond what the log may hold."""
        return self._details.get(key, "")

    # Recording

    def _open(self, found: Problem) -> None:
        self._problems[found.key] = found
        self._by_collection[found.collection].add(found.key)

    def check_settings(self, declared: Mapping[str, Settings]) -> None:
        for collection, settings in declared.items():
            old = self._settings.get(collection, settings)
            if not self._may_take_over(collection, old.writer, settings.writer):
                advice = (
                    ", or take it out of the config and run `extract --prune`"
                    if old.writer != "program"
                    else ""
                )
                raise UsageError(
                    f"The collection `{collection}` is written by {_WRITERS[old.writer]}, and a collection "
                    f"has one writer. Choose another name{advice}."
                )
        check_distinct({**self._settings, **declared})

    def redact(self, more: list[Redaction]) -> None:
        """Before anything of their collections is recorded."""
        self.redactions = [*self.redactions, *more]
        self.redactors = redactors(self.redactions)

    def declare(self, declared: Mapping[str, Settings]) -> None:
        self.check_settings(declared)
        self._settings.update(declared)

    def _may_take_over(self, collection: str, old: WriterKind, new: WriterKind) -> bool:
        """A mapping can follow a handler, since its first read replaces what the handler saved."""
        if old == new or (old, new) == ("handler", "mapping"):
            return True
        return old != "mapping" and not self._sizes[collection]

    def forget_if_empty(self, collection: str) -> None:
        if not self._sizes[collection]:
            self._settings.pop(collection, None)

    def move_cursor(self, source: str, cursor: Cursor | None) -> None:
        """None forgets the source."""
        if cursor:
            self._cursors[source] = cursor
        else:
            del self._cursors[source]

    def begin(self, revision: RevisionHead) -> None:
        self._revision = revision

    def take(self) -> tuple[RevisionHead, list[Change], Findings]:
        """The revision that was begun last, with what was recorded for it."""
        taken = self._revision, self._changes, self._findings
        # A problem can open and close within one revision.
        self._findings.problems = [found for found in self._findings.problems if found.key in self._problems]
        self._changes, self._findings = [], Findings()
        follow_tags(self._tags, self._revision)
        return taken

    def put(self, collection: str, entity_id: str, doc: Kept, place: Place, action: str = "") -> None:
        old = self._fold.entities[collection].get(entity_id)
        if old is None:
            op = classify_change(None, doc, moved=False)
            self._sizes[collection] += 1
        else:
            op = classify_change(old.doc, doc, moved=old.place != place)
        if op is None:
            return
        self._changes.append(
            change := Change(op, collection, entity_id, place, doc, action, self._revision, self._run)
        )
        self._fold.add(change)

    def remove(self, collection: str, entity_id: str, action: str = "") -> None:
        if old := self._fold.entities[collection].get(entity_id):
            self._sizes[collection] -= 1
            change = Change(
                "remove", collection, entity_id, Place(old.owner), b"", action, self._revision, self._run
            )
            self._changes.append(change)
            self._fold.add(change)

    def repeat(self, changes: Iterable[Change], findings: Findings) -> None:
        """Record again what an earlier changelog had. Each change's operation is worked out anew."""
        for change in changes:
            if change.op == "remove":
                self.remove(change.collection, change.id, change.action)
            else:
                doc = self.keep(Storable(bytes(change.doc)))
                self.put(change.collection, change.id, doc, change.place, change.action)
        for key in findings.resolved:
            self.resolve(key)
        for found in findings.problems:
            self._open(found)
            self._findings.problems.append(found)
        for note in findings.claims:
            self._claims.apply(note)
            self._findings.claims.append(note)

    def keep(self, doc: Storable) -> Kept:
        """For a record that is to stay around."""
        return doc if self.spool.takes(len(doc)) else self.spool.write(doc)

    def note_claims(self, collection: str, entity_id: str, claims: list[Claim] | None) -> None:
        """Ids that are given one and the same list in a row, as by a broken file, share a note."""
        standing = self._claims.of(collection).get(entity_id)
        if (standing if standing is None else [*standing.values()]) == claims:
            return
        notes = self._findings.claims
        if notes and (last := notes[-1]).claims is claims and last.collection == collection:
            last.more.append(entity_id)
            self._claims.copy(collection, last.id, entity_id)
        else:
            notes.append(note := ClaimNote(collection, entity_id, claims))
            self._claims.apply(note)

    def amend_claims(self, collection: str, entity_id: str, changed: list[Claim]) -> None:
        self._findings.claims.append(note := ClaimNote(collection, entity_id, changed, amends=True))
        self._claims.apply(note)

    def report(
        self, key: str, found: Problem, place: Place, collection: str = "", *, worse: bool = False
    ) -> None:
        """An open problem is recorded again only if it changed, and keeps its first revision.

        `worse` makes it count as new all the same.
        """
        old = self._problems.get(key)
        cursor = None if place.source == self._revision.source else self._cursors.get(place.source)
        own_revision = (cursor or self._revision).revision
        revision = old.revision if old and not worse else own_revision
        self._details[key] = found.detail
        found = structs.replace(
            found, key=key, revision=revision, collection=collection, detail="", **place._asdict()
        )
        if found != old:
            self._open(found)
            self._findings.problems.append(found)
        if worse or not old:
            self._new_problems.add(key)

    def resolve(self, key: str) -> None:
        if self._problems.pop(key, None):
            self._findings.resolved.append(key)
