"""A field that the mapping names, and that upstream has dropped or renamed in every record."""

from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from functools import reduce
from itertools import islice

from msgspec import structs

from ...shared.format.model import Change, Place
from ...shared.records.paths import paths
from ...shared.records.spool import Doc
from ...shared.records.storable import decode
from ...shared.text import counted
from ..digest import digest_of
from ..mapping.mapper import Mapper
from ..mapping.names import Unmatched, narrowed
from ..mapping.parsed import Parsed
from ..problems import problem
from ..state.entities import State

# A rare field can leave its last few records for good reason. The importer's guard draws the same line.
_FEW_ENTITIES = 10


def _has(doc: Doc, field: str) -> bool:
    return any(value is not None for value in paths(field).found(decode(bytes(doc))))


def resolve_vanished(
    state: State, collection: str, source: str, still_missing: Callable[[str], bool]
) -> None:
    for found in state.problems_of(collection):
        if (found.code, found.source) == ("missing-field", source) and not still_missing(found.field):
            state.resolve(found.key)


class VanishedFields:
    def __init__(self, mapper: Mapper, source: str, state: State) -> None:
        self._collection = mapper.name
        self._source = source
        self._state = state
        self._named = {
            field: keys[-1] for field, keys in mapper.pipeline.named.items() if "ignore" not in keys
        }

    def _key(self, field: str) -> str:
        return digest_of(self._collection, self._source, "missing-field", field)

    @contextmanager
    def watching(self, files: Iterable[Parsed | None], *, full: bool) -> Generator[None]:
        """The block takes the files into the state."""
        if full:
            resolve_vanished(self._state, self._collection, self._source, self._named.__contains__)
        read = (
            [parsed for parsed in files if parsed and parsed.records and parsed.unmatched is not None]
            if self._named
            else []
        )
        lacking: Unmatched = reduce(narrowed, (parsed.unmatched or {} for parsed in read), None) or {}
        edited = self._edited(read) if not lacking.keys().isdisjoint(self._named) else []
        yield
        for field in self._named if read else ():
            if field not in lacking:
                self._state.resolve(self._key(field))
            elif self._key(field) not in self._state.problems:
                self._judge(field, lacking[field], {name: old for name, old in edited if _has(old, field)})

    def _has_a_say(self, entity_id: str, entity: Change) -> bool:
        claims = self._state.claims(self._collection).get(entity_id, {})
        return entity.place.source == self._source or any(
            c.layer and c.source == self._source for c in claims.values()
        )

    def _edited(self, read: list[Parsed]) -> list[tuple[str, Doc]]:
        """The entities that these files are about to change, as they are now."""
        entities = self._state.entities(self._collection)
        return [
            (entity_id, entity.doc)
            for parsed in read
            for entity_id, doc in parsed.records.items()
            if (entity := entities.get(entity_id))
            and entity.doc != doc
            and self._has_a_say(entity_id, entity)
        ]

    def _judge(self, field: str, meant: str | None, lost: dict[str, Doc]) -> None:
        if not lost:
            return
        entities, noted, count = (
            self._state.entities(self._collection),
            self._state.claims(self._collection),
            0,
        )
        for entity in entities.changes():
            if self._has_a_say(entity_id := entity.id, entity):
                count += 1
                # One that is held or kept shows nothing of upstream as it is now.
                is_current = entity_id not in noted or any(claim.doc for claim in noted[entity_id].values())
                if is_current and _has(entity.doc, field):
                    return
        gained = set[str].intersection(
            *(
                decode(bytes(entities[name].doc)).keys() - decode(bytes(lost[name])).keys()
                for name in islice(lost, _FEW_ENTITIES)
            )
        )
        if meant or gained or len(lost) > _FEW_ENTITIES or 3 * len(lost) > count:
            hint = f" Is it `{meant or min(gained)}` now?" if meant or gained else ""
            cause = (
                f"`{field}`, which `{self._named[field]}` names, is in no record any more, and "
                f"{counted(len(lost), 'entity has', 'entities have')} lost it.{hint} "
                "Mend the config, or the files"
            )
            found = structs.replace(problem("missing-field", cause, field=field), count=len(lost))
            self._state.report(self._key(field), found, Place(self._source), self._collection)
