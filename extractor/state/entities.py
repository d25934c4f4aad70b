"""The state: what the log says after its last run, and what has been recorded since. It has no I/O."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Raw, Struct, structs

from ...shared.errors import UsageError
from ...shared.format.model import Change, Claim, ClaimNote, Cursor, Findings, Problem, RevisionHead, is_held
from ...shared.records.settings import Settings, WriterKind, check_distinct
from ...shared.records.storable import Storable
from ..route import KnownTags

_WRITERS = {"mapping": "a mapping in the config", "handler": "a handler", "program": "a `record()` program"}


class Place(NamedTuple):
    """Where a record comes from. `tag` is empty unless each tag has entities of its own."""

    source: str
    tag: str = ""
    file: str = ""


class Entity(Struct, gc=False):
    doc: Storable
    place: Place


class State:
    """It alone creates a Change, and takes only storable values. What it hands out is for reading."""

    def __init__(self, settings: Mapping[str, Settings], cursors: Mapping[str, Cursor]) -> None:
        self._settings = dict(settings)
        self._cursors = dict(cursors)
        self._entities: defaultdict[str, dict[str, Entity]] = defaultdict(dict)
        self._claims: defaultdict[str, dict[str, list[Claim]]] = defaultdict(dict)
        self._problems: dict[str, Problem] = {}
        self._tags: defaultdict[str, KnownTags] = defaultdict(dict)
        self._source = ""
        self._revision = ""
        self._changes: list[Change] = []
        self._findings = Findings()
        self._undo: list[Entity | None] | None = None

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
        """By source."""
        return self._tags

    @property
    def source(self) -> str:
        """The source that is being recorded."""
        return self._source

    def entities(self, collection: str) -> Mapping[str, Entity]:
        return self._entities[collection]

    def claims(self, collection: str) -> Mapping[str, list[Claim]]:
        """By id, where they are anything other than the entity's own file alone."""
        return self._claims[collection]

    def count_held(self, collection: str) -> int:
        entities = self._entities[collection]
        return sum(name in entities and is_held(claims) for name, claims in self._claims[collection].items())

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
        self._problems |= {problem.key: problem for problem in findings.problems}
        for note in findings.claims:
            self._recall_claims(note)

    def _recall_claims(self, note: ClaimNote) -> None:
        if note.claims is None:
            self._claims[note.collection].pop(note.id, None)
        else:
            self._claims[note.collection][note.id] = note.claims

    def recall_tags(self, source: str, tags: KnownTags) -> None:
        self._tags[source] |= tags

    def recall_revision(self, revision: RevisionHead) -> None:
        if revision.aside == "deleted":
            self._tags[revision.source].pop(revision.revision, None)
        elif revision.is_tag and revision.commit and revision.aside != "pruned":
            self._tags[revision.source][revision.revision] = (revision.commit, revision.date)

    # Recording

    def declare(self, collection: str, settings: Settings) -> None:
        old = self._settings.get(collection, settings)
        if not self._may_take_over(collection, old.writer, settings.writer):
            advice = (
                ", or take it out of the config and run `extract --prune`" if old.writer != "program" else ""
            )
            raise UsageError(
                f"The collection `{collection}` is written by {_WRITERS[old.writer]}, and a collection has "
                f"one writer. Choose another name{advice}."
            )
        check_distinct(self._settings | {collection: settings})
        self._settings[collection] = settings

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
        else:
            del self._cursors[source]

    def begin(self, source: str, revision: str) -> None:
        self._source, self._revision = source, revision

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
        if self._undo is not None:
            self._undo.append(old)

    def remove(self, collection: str, entity_id: str, action: str = "") -> None:
        old = self._entities[collection].pop(entity_id, None)
        if old is not None:
            owner = "" if old.place.source == self._source else old.place.source
            self._changes.append(Change("remove", collection, entity_id, source=owner, action=action))
            if self._undo is not None:
                self._undo.append(old)

    def remove_all(self, ids: Mapping[str, Iterable[str]]) -> None:
        for collection, listed in ids.items():
            for entity_id in sorted(listed):
                self.remove(collection, entity_id)

    @contextmanager
    def all_or_nothing(self) -> Generator[None]:
        """An exception takes back the changes and the settings made inside the block."""
        settings, undo = dict(self._settings), list[Entity | None]()
        self._undo = undo
        try:
            yield
        except BaseException:
            self._settings = settings
            for old in reversed(undo):
                change = self._changes.pop()
                if old is None:
                    del self._entities[change.collection][change.id]
                else:
                    self._entities[change.collection][change.id] = old
            raise
        finally:
            self._undo = None

    def note_claims(self, collection: str, entity_id: str, claims: list[Claim] | None) -> None:
        if self._claims[collection].get(entity_id) != claims:
            self._findings.claims.append(note := ClaimNote(collection, entity_id, claims))
            self._recall_claims(note)

    def report(self, key: str, found: Problem, place: Place, collection: str = "") -> None:
        """An open problem is recorded again only if its details changed. It keeps its first revision."""
        old = self._problems.get(key)
        revision = old.revision if old and old.source == place.source else self._revision
        found = structs.replace(
            found, key=key, revision=revision, collection=collection, detail="", **place._asdict()
        )
        if old is None or structs.replace(old, code=found.code) != found:
            self._problems[key] = found
            self._findings.problems.append(found)

    def resolve(self, key: str) -> None:
        if self._problems.pop(key, None):
            self._findings.resolved.append(key)
