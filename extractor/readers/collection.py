"""What the readers of one collection share across its sources."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from ...shared.format.model import Place, Reading
from ...shared.records.settings import IdType, Settings
from ...shared.text import did_you_mean
from ..config.schema import Config, KeyedError
from ..mapping.extended import learnt
from ..mapping.mapper import Mapper
from ..mapping.names import Unmatched, judge, narrowed
from ..mapping.parsed import Parsed
from ..state.claims import Claims
from ..state.entities import State
from ..state.layers import Layering
from ..state.uniqueness import clash_under_new_index


class MappedCollection:
    def __init__(self, mapper: Mapper, state: State, recorded: Mapping[str, Settings]) -> None:
        """`recorded` are the settings from before this run."""
        self.mapper = mapper
        # The sources that this run has still to read.
        self.waiting: set[str] = set()
        self._state = state
        self._is_new = not self._readings()
        # Whether this run has read a source that the mapping, as it is now, had never found records in.
        self._first_read = False
        self._never_seen: Unmatched | None = None
        self._unindexable = ""
        self._id_types: set[IdType] = set()
        self._recorded = recorded

    def _readings(self) -> list[Reading]:
        """Those in which the mapping, as it is now, has found records."""
        readings = (cursor.readings.get(self.mapper.name) for cursor in self._state.cursors.values())
        return [reading for reading in readings if reading and reading.found_with(self.mapper.fingerprint)]

    def is_last_hope(self) -> bool:
        """Whether no other source has found, or may yet find, its records."""
        return not self.waiting and not self._readings()

    def see(self, parsed: Parsed, *, first_read: bool) -> None:
        if parsed.extended or parsed.id_types:
            name, state = self.mapper.name, self._state
            self._id_types.update(parsed.id_types)
            is_empty = not (state.size(name) or state.sizes_before_rebuild.get(name))
            settings = learnt(state.settings[name], parsed, is_empty=is_empty)
            if settings is not state.settings[name]:
                state.declare({name: settings})
        if parsed.unmatched is not None:
            self._first_read |= first_read
            self._never_seen = narrowed(self._never_seen, parsed.unmatched)
        for found in parsed.problems:
            if found.code == "unindexable" and first_read:
                self._unindexable = found.cause

    def judge(self) -> list[str]:
        """Notes on the mapping's names. A slip that would do harm raises KeyedError."""
        name, readings = self.mapper.name, self._readings()
        if self._unindexable:
            raise KeyedError(("collections", name, "indexes"), f"{self._unindexable}.")
        if clash := clash_under_new_index(self._state, name, self._recorded):
            raise KeyedError(("collections", name, "indexes"), f"{clash}. Mend one, or drop `unique`.")
        never_seen = {
            field: meant
            for field, meant in (self._never_seen or {}).items()
            if all(field in reading.unseen for reading in readings)
        }
        notes = judge(name, self.mapper.config, never_seen, first_read=self._first_read)
        if self._is_new and not self._state.size(name):
            notes.append(f"collections.{name}: the mapping gives no entity.")
        known = self._state.settings
        notes += [
            f"collections.{name}.references: there is no collection `{target}`.{did_you_mean(target, known)}"
            for target in self.mapper.config.references.values()
            if self._is_new and target not in known
        ]
        id_type = self._state.settings[name].id_type
        if self._id_types - {id_type} and (id_type, self._id_types) != ("string", {"int"}):
            notes.append(
                f"collections.{name}: `_id` has several types. Those that are no {id_type} become text."
            )
        return notes


class Collections:
    """Those of one run."""

    def __init__(self, config: Config, mappers: Iterable[Mapper], state: State) -> None:
        recorded = dict(state.settings)
        self.mapped = {mapper.name: MappedCollection(mapper, state, recorded) for mapper in mappers}
        self._with_handler = {name for name, source in config.sources.items() if source.handler}
        self._state = state
        # Gathered at first use: after any prune, and only for a collection that is read.
        self.claims = cache(self.gather_claims)

    def declare(self) -> None:
        recorded = self._state.settings
        self._state.declare(
            {name: each.mapper.settings_after(recorded.get(name)) for name, each in self.mapped.items()}
        )

    def gather_claims(self, name: str, *, pruning: bool = False) -> Claims:
        if (mapped := self.mapped.get(name)) is None:
            return Claims(self._state, name, sources=self._with_handler)
        mapper = mapped.mapper
        ranks = {source: rank for rank, source in enumerate(mapper.sources)}

        @lru_cache(10_000)
        def rank(place: Place) -> tuple[int, int, Place]:
            return ranks.get(place.source, -1), mapper.files.rank(place.file), place

        return Claims(
            self._state,
            name,
            keep_missing=mapper.config.on_missing == "keep" and not pruning,
            sources=ranks,
            layering=Layering(rank, mapper.pipeline.from_layers) if mapper.config.merge else None,
        )
