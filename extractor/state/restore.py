"""The log -> a State, by way of a disposable snapshot when the cache has one that fits the chain."""

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ...shared.format.claims import Place, place_of
from ...shared.format.model import ANY_MARK, START, Findings, Point
from ...shared.log.chain import Log
from ...shared.log.fold import Folded, fold_into
from ...shared.records.storable import Storable
from .entities import Entity, State

# Opening and verifying a changelog costs about as much as reading this many bytes of one.
_BYTES_PER_FILE = 100_000
_BYTES_WORTH_A_SNAPSHOT = 2_000_000


class _Column(Struct):
    ids: list[str]
    docs: list[bytes]
    places: list[int]


class _Snapshot(Struct, tag="snapshot-2"):
    run: int
    digest: str
    seal: str
    places: list[Place]
    entities: dict[str, _Column]
    findings: bytes
    tags: dict[str, dict[str, tuple[str, str]]]


def _with_reasons(findings: Findings, state: State) -> Findings:
    """Release 1.0.0 didn't say what a hold was for. One has a reason only if it came with a new problem."""
    opened = {
        place_of(found) for found in findings.problems if not found.code and found.key not in state.problems
    }
    for note in findings.claims if opened else ():
        for claim in note.claims or ():
            if claim.hold == "unread" and place_of(claim) in opened:
                claim.by = (ANY_MARK,)
    return findings


class Restorer:
    def __init__(self, log: Log, cache: Path | None) -> None:
        self._log = log
        key = hashlib.sha256(os.fsencode(log.storage.identity())).hexdigest()[:16]
        self._path = cache / "snapshots" / key if cache else None
        self._snapshot_run = 0

    def restore(self) -> State:
        log = self._log
        state = State(log.collections(), log.head.trailer.sources if log.head else {})
        start = self._load(state)
        folded: Folded = {}
        for section in log.sections(after=start):
            fold_into(folded, section.changes(), keep_removals=bool(start.run))
            state.recall_findings(_with_reasons(section.findings(), state))
            state.recall_revision(section.revision)
        places: dict[tuple[str, str, str], Place] = {}
        entities: defaultdict[str, dict[str, Entity]] = defaultdict(dict)
        gone: defaultdict[str, list[str]] = defaultdict(list)
        while folded:
            (collection, entity_id), change = folded.popitem()
            if change.op == "remove":
                gone[collection].append(entity_id)
            else:
                key = (change.owner, change.tag, change.file)
                place = places.get(key) or places.setdefault(key, Place(*key))
                entities[collection][entity_id] = Entity(Storable(bytes(change.doc)), place)
        for collection in {*entities, *gone}:
            state.recall_entities(collection, entities.pop(collection, {}), gone[collection])
        return state

    def _load(self, state: State) -> Point:
        snapshot = self._read()
        if (
            snapshot is None
            or snapshot.run > self._log.runs
            or snapshot.seal != self._log.seal(snapshot.run)
            or snapshot.digest != self._log.changelog(snapshot.run).digest
        ):
            return START
        for collection, column in snapshot.entities.items():
            entities = map(
                Entity, map(Storable, column.docs), map(snapshot.places.__getitem__, column.places)
            )
            state.recall_entities(collection, dict(zip(column.ids, entities, strict=True)))
        state.recall_findings(msgspec.json.decode(snapshot.findings, type=Findings))
        for source, tags in snapshot.tags.items():
            state.recall_tags(source, tags)
        self._snapshot_run = snapshot.run
        return self._log.changelog(snapshot.run).end

    def _read(self) -> _Snapshot | None:
        with suppress(OSError, ValueError):
            data = memoryview(self._path.read_bytes() if self._path else b"")
            if hashlib.sha256(data[32:]).digest() == bytes(data[:32]):
                return msgspec.msgpack.decode(data[32:], type=_Snapshot)
        return None

    def save_if_worthwhile(self, state: State, run: int) -> None:
        """The state is that after `run`."""
        log = self._log.listed_again()
        unsaved = sum(log.changelog(n).size + _BYTES_PER_FILE for n in range(self._snapshot_run + 1, run + 1))
        if not self._path or not log.head or log.runs != run or unsaved < _BYTES_WORTH_A_SNAPSHOT:
            return
        collections = {name: state.entities(name) for name in state.settings}
        live = sum(len(entity.doc) + 100 for entities in collections.values() for entity in entities.values())
        if unsaved < live / 4:
            return
        places: dict[Place, int] = {}
        columns = {
            collection: _Column(
                list(entities),
                [entity.doc for entity in entities.values()],
                [places.setdefault(entity.place, len(places)) for entity in entities.values()],
            )
            for collection, entities in collections.items()
        }
        findings = msgspec.json.encode(state.findings())
        seal = log.seal(log.runs)
        data = msgspec.msgpack.encode(
            _Snapshot(log.runs, log.head.digest, seal, list(places), columns, findings, dict(state.tags))
        )
        # A snapshot that is cut or can't be written fails its checksum, and costs only time.
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("wb") as file:
                file.writelines([hashlib.sha256(data).digest(), data])
