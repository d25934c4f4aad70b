"""The state: what the log says after its last run, and what has been recorded since. It has no I/O."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Raw, Struct, structs

from ...shared.errors import UsageError
from ...shared.format.claims import ClaimBook, ClaimsToId, Place, is_held
from ...shared.format.model import Change, Claim, ClaimNote, Cursor, Findings, Problem, RevisionHead
from ...shared.records.settings import Settings, WriterKind, check_distinct
from ...shared.records.storable import Storable
from ..route import KnownTags

_WRITERS = {"mapping": "a mapping in the config", "handler": "a handler", "program": "a `record()` program"}


class Entity(Struct, gc=False):
    doc: Storable
    place: Place


class State:
    """It alone creates a Change, and takes only storable values. What it hands out is for reading."""

    def __init__(self, settings: Mapping[str, Settings], cursors: Mapping[str, Cursor]) -> None:
        self._settings = dict(settings)
        self._cursors = dict(cursors)
        self._entities: defaultdict[str, dict[str, Entity]] = defaultdict(dict)
        self._claims = ClaimBook()
        self._problems: dict[str, Problem] = {}
        self._by_collection: defaultdict[str, set[str]] = defaultdict(set)
        self._tags: defaultdict[str, KnownTags] = defaultdict(dict)
        self._source = ""
        self._revision = ""
        self._rereading = False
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

    @property
    def tags(self) -> Mapping[str, KnownTags]:
        """By source. For one that follows the head, also the commits that were recorded."""
        return self._tags

    @property
    def source(self) -> str:
        """The source that is being recorded."""
        return self._source

    @property
    def rereading(self) -> bool:
        """Whether the revision that is being recorded has the files that were read last, under new rules."""
        return self._rereading

    def entities(self, collection: str) -> Mapping[str, Entity]:
        return self._entities[collection]

    def claims(self, collection: str) -> Mapping[str, ClaimsToId]:
        """By id, where they are anything other than the entity's own file alone."""
        return self._claims.of(collection)

    def problems_of(self, collection: str) -> list[Problem]:
        return [
            self._problems[key] for key in sorted(self._by_collection[collection]) if key in self._problems
        ]

    def count_held(self, collection: str) -> int:
        entities = self._entities[collection]
        return sum(name in entities and is_held(claims) for name, claims in self.claims(collection).items())

    def findings(self) -> Findings:
        """All that stands, as one revision would record it."""
        return Findings(list(self._problems.values()), claims=list(self._claims.notes()))

    def is_new(self, key: str) -> bool:
        """Whether the problem has opened, or got worse, since the state was restored."""
        return key in self._new_problems

    def detail(self, key: str) -> str:
        """What is known of the problem beyond what the log may hold."""
        return self._details.get(key, "")

    # Taking in what the log has already

    def recall_entities(self, collection: str, entities: dict[str, Entity], gone: Iterable[str] = ()) -> None:
        """The first dict for a collection is taken over, since a copy would double the peak."""
        known = self._entities.setdefault(collection, entities)
        if known is not entities:
            known |= entities
        for entity_id in gone:
            known.pop(entity_id, None)

    def recall_findings(self, findings: Findings) -> None:
        for key in findings.resolved:
            self._problems.pop(key, None)
        for found in findings.problems:
            self._open(found)
        for note in findings.claims:
            self._claims.apply(note)

    def _open(self, found: Problem) -> None:
        self._problems[found.key] = found
        self._by_collection[found.collection].add(found.key)

    def recall_tags(self, source: str, tags: KnownTags) -> None:
        self._tags[source] |= tags

    def recall_revision(self, revision: RevisionHead) -> None:
        cursor = self._cursors.get(revision.source)
        if cursor and cursor.follow == "head" and revision.commit and not revision.aside:
            # Nothing but the log knows which commits were once the head.
            self._tags[revision.source][revision.commit] = (revision.commit, revision.date)
        if revision.aside == "deleted":
            self._tags[revision.source].pop(revision.revision, None)
        elif revision.is_tag and revision.commit and revision.aside != "pruned" and not revision.rereads:
            self._tags[revision.source][revision.revision] = (revision.commit, revision.date)

    # Recording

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

    def declare(self, declared: Mapping[str, Settings]) -> None:
        self.check_settings(declared)
        self._settings.update(declared)

    def _may_take_over(self, collection: str, old: WriterKind, new: WriterKind) -> bool:
        """A mapping can follow a handler, since its first read replaces what the handler saved."""
        if old == new or (old, new) == ("handler", "mapping"):
            return True
        return old != "mapping" and not self._entities[collection]

    def forget_if_empty(self, collection: str) -> None:
        if not self._entities[collection]:
            self._settings.pop(collection, None)

    def move_cursor(self, source: str, cursor: Cursor | None) -> None:
        """None forgets the source."""
        if cursor:
            self._cursors[source] = cursor
            if cursor.follow == "head":  # Its first revision was recorded before it had a cursor.
                self._tags[source].setdefault(cursor.commit, (cursor.commit, cursor.date))
        else:
            del self._cursors[source]

    def begin(self, source: str, revision: str, *, rereading: bool = False) -> None:
        self._source, self._revision, self._rereading = source, revision, rereading

    def take(self) -> tuple[list[Change], Findings]:
        """What was recorded since the last call."""
        taken = self._changes, self._findings
        # A problem can open and close within one revision.
        self._findings.problems = [found for found in self._findings.problems if found.key in self._problems]
        self._changes, self._findings = [], Findings()
        return taken

    def put(self, collection: str, entity_id: str, doc: Storable, place: Place, action: str = "") -> None:
        entities = self._entities[collection]
        old = entities.get(entity_id)
        if old is None:
            op = "insert"
        elif old.doc != doc:
            op = "update"
        elif old.place != place:
            op = "move"
        else:
            return
        entities[entity_id] = Entity(doc, place)
        source, tag, file = place
        owner = "" if source == self._source else source
        self._changes.append(Change(op, collection, entity_id, file, tag, owner, action, Raw(doc)))

    def remove(self, collection: str, entity_id: str, action: str = "") -> None:
        old = self._entities[collection].pop(entity_id, None)
        if old is not None:
            owner = "" if old.place.source == self._source else old.place.source
            self._changes.append(Change("remove", collection, entity_id, source=owner, action=action))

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
        own_revision = (
            self._revision if place.source == self._source else self._cursors[place.source].revision
        )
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
