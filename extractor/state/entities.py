"""The entity state, with no I/O. It alone creates a Change, and takes only storable values."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Raw, Struct, structs

from ...shared.format.model import Change, Claim, ClaimNote, Findings, Problem, RevisionHead
from ...shared.records.storable import Storable


class Place(NamedTuple):
    """Where a record comes from. `tag` is empty unless each tag has entities of its own."""

    source: str
    tag: str
    file: str


class Entity(Struct, gc=False):
    doc: Storable
    place: Place


class Recorder:
    def __init__(self) -> None:
        self.entities: defaultdict[str, dict[str, Entity]] = defaultdict(dict)
        # Claims to an id, where they are anything other than the entity's own file alone.
        self.notes: defaultdict[str, dict[str, list[Claim]]] = defaultdict(dict)
        self.problems: dict[str, Problem] = {}
        # Source -> tag -> its commit and date.
        self.tags: defaultdict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        self.source = ""
        self.revision = ""
        self._changes: list[Change] = []
        self._findings = Findings()
        self._undo: list[Entity | None] | None = None

    def begin(self, source: str, revision: str) -> None:
        self.source, self.revision = source, revision

    def take(self) -> tuple[list[Change], Findings]:
        """What was recorded since the last call."""
        taken = self._changes, self._findings
        # A problem can open and close within one revision.
        self._findings.problems = [
            problem for problem in self._findings.problems if problem.key in self.problems
        ]
        self._changes, self._findings = [], Findings()
        return taken

    def put(self, collection: str, entity_id: str, doc: Storable, place: Place, action: str = "") -> None:
        entities = self.entities[collection]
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
        owner = "" if source == self.source else source
        self._changes.append(Change(op, collection, entity_id, file, tag, owner, action, Raw(doc)))
        if self._undo is not None:
            self._undo.append(old)

    def remove(self, collection: str, entity_id: str, action: str = "") -> None:
        old = self.entities[collection].pop(entity_id, None)
        if old is not None:
            owner = "" if old.place.source == self.source else old.place.source
            self._changes.append(Change("remove", collection, entity_id, source=owner, action=action))
            if self._undo is not None:
                self._undo.append(old)

    @contextmanager
    def all_or_nothing(self) -> Generator[None]:
        """An exception takes back the changes made inside the block."""
        undo = self._undo = list[Entity | None]()
        try:
            yield
        except BaseException:
            for old in reversed(undo):
                change = self._changes.pop()
                if old is None:
                    del self.entities[change.collection][change.id]
                else:
                    self.entities[change.collection][change.id] = old
            raise
        finally:
            self._undo = None

    def note(self, collection: str, entity_id: str, claims: list[Claim] | None) -> None:
        if self.notes[collection].get(entity_id) != claims:
            self._findings.claims.append(note := ClaimNote(collection, entity_id, claims))
            self.recall(Findings(claims=[note]))

    def report(self, problem: Problem) -> None:
        """An open problem is recorded again only if its details changed. It keeps its first revision."""
        if old := self.problems.get(problem.key):
            problem = (
                structs.replace(problem, revision=old.revision) if old.source == problem.source else problem
            )
        if problem != old:
            self.problems[problem.key] = problem
            self._findings.problems.append(problem)

    def resolve(self, key: str) -> None:
        if self.problems.pop(key, None):
            self._findings.resolved.append(key)

    def recall(self, findings: Findings) -> None:
        """Take in findings that are in the log already."""
        for key in findings.resolved:
            self.problems.pop(key, None)
        self.problems |= {problem.key: problem for problem in findings.problems}
        for note in findings.claims:
            if note.claims is None:
                self.notes[note.collection].pop(note.id, None)
            else:
                self.notes[note.collection][note.id] = note.claims

    def recall_revision(self, revision: RevisionHead) -> None:
        if revision.aside == "deleted":
            self.tags[revision.source].pop(revision.revision, None)
        elif revision.is_tag and revision.commit and revision.aside != "pruned":
            self.tags[revision.source][revision.revision] = (revision.commit, revision.date)

    def held(self, collection: str) -> set[str]:
        """The entities that keep their last good value because their record can't be read."""
        return {
            entity_id
            for entity_id, claims in self.notes[collection].items()
            if claims and entity_id in self.entities[collection] and all(claim.hold for claim in claims)
        }
