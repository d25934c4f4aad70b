"""What the readers of a collection share across its sources: its claims, and the checks of its mapping."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from ...shared.format.model import Place, Reading
from ...shared.records.settings import IdType, Settings
from ...shared.text import did_you_mean
from ..config.load import mistake_at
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
    """A collection that has a mapping, with what one run has seen of its files in all its sources.

    Some mistakes in a mapping, such as a field name that no record has, only show after every source is read.
    """

    def __init__(self, mapper: Mapper, state: State, previous_settings: Mapping[str, Settings]) -> None:
        """`previous_settings` are the settings of each collection from before this run."""
        self.mapper = mapper
        # The sources that this run has yet to start reading.
        self.pending_sources: set[str] = set()
        self._state = state
        self._previous_settings = previous_settings
        self._is_new_mapping = not self._successful_reader_states()
        # Whether this run has read a source in which the mapping, as it is now, had never found records.
        self._had_first_read = False
        # The fields that the mapping names and that no record of this run has. None before the first record.
        self._unmatched: Unmatched | None = None
        # Why a record of a first read can't be indexed, or empty.
        self._unindexable_cause = ""
        self._id_types: set[IdType] = set()

    def _successful_reader_states(self) -> list[Reading]:
        """Return the reader state of each source in which the mapping, as it is now, has found records."""
        states = (cursor.readings.get(self.mapper.name) for cursor in self._state.cursors.values())
        return [state for state in states if state and state.found_with(self.mapper.fingerprint)]

    def has_no_other_source(self) -> bool:
        """Return whether no source has given records yet, and none is left to read after the current one."""
        return not self.pending_sources and not self._successful_reader_states()

    def observe(self, parsed: Parsed, *, first_read: bool) -> None:
        """Note what a parsed file shows for `check`, and update the settings that are inferred from files.

        Those settings are the id type and the use of Extended JSON. `first_read` says that the mapping, as it
        is now, had found no records in the file's source before this run.
        """
        if parsed.extended or parsed.id_types:
            name, state = self.mapper.name, self._state
            self._id_types.update(parsed.id_types)
            is_empty = not (state.size(name) or state.sizes_before_rebuild.get(name))
            settings = learnt(state.settings[name], parsed, is_empty=is_empty)
            if settings is not state.settings[name]:
                state.declare({name: settings})
        if parsed.unmatched is not None:
            self._had_first_read |= first_read
            self._unmatched = narrowed(self._unmatched, parsed.unmatched)
        for problem in parsed.problems:
            if problem.code == "unindexable" and first_read:
                self._unindexable_cause = problem.cause

    def check(self) -> list[str]:
        """Check the mapping against the files that were read, and return notes on likely mistakes.

        A mistake that would do harm, in an index or a field name, raises KeyedError instead.
        """
        name = self.mapper.name
        if self._unindexable_cause:
            raise KeyedError(("collections", name, "indexes"), f"{self._unindexable_cause}.")
        if clash := clash_under_new_index(self._state, name, self._previous_settings):
            raise KeyedError(("collections", name, "indexes"), f"{clash}. Mend one, or drop `unique`.")
        reader_states = self._successful_reader_states()
        never_seen = {
            field: suggestion
            for field, suggestion in (self._unmatched or {}).items()
            if all(field in reader_state.unseen for reader_state in reader_states)
        }
        notes = judge(name, self.mapper.config, never_seen, first_read=self._had_first_read)
        if self._is_new_mapping and not self._state.size(name):
            notes.append(f"collections.{name}: the mapping gives no entity.")
        known = self._state.settings
        notes += [
            f"collections.{name}.references: there is no collection `{target}`.{did_you_mean(target, known)}"
            for target in self.mapper.config.references.values()
            if self._is_new_mapping and target not in known
        ]
        id_type = self._state.settings[name].id_type
        if self._id_types - {id_type} and (id_type, self._id_types) != ("string", {"int"}):
            notes.append(
                f"collections.{name}: `_id` has several types. Those that are no {id_type} become text."
            )
        return notes


class RunCollections:
    """The collections of one run: those that have a mapping, and the claims of any collection."""

    def __init__(self, config: Config, mappers: Iterable[Mapper], state: State) -> None:
        previous_settings = dict(state.settings)
        self.mapped = {mapper.name: MappedCollection(mapper, state, previous_settings) for mapper in mappers}
        self._config = config
        self._state = state
        # A collection's claims are loaded at first use: after any prune, and only if the collection is read.
        self.claims = cache(self.load_claims)

    def declare_settings(self) -> None:
        """Put each mapping's settings into the state, keeping what earlier runs inferred from the files."""
        previous = self._state.settings
        self._state.declare(
            {name: mapped.mapper.settings_after(previous.get(name)) for name, mapped in self.mapped.items()}
        )

    def check_mappings(self, collections: Iterable[MappedCollection]) -> list[str]:
        """Return the notes from checking these collections. A harmful mistake raises an error at its line."""
        try:
            return [note for collection in collections for note in collection.check()]
        except KeyedError as error:
            raise mistake_at(self._config.file, error.keys, str(error)) from None

    def load_claims(self, name: str, *, pruning: bool = False) -> Claims:
        """Build a collection's claims from the state. With `pruning`, `on_missing: keep` keeps nothing."""
        if name not in self.mapped:
            with_handler = {source for source, config in self._config.sources.items() if config.handler}
            return Claims(self._state, name, sources=with_handler)
        mapper = self.mapped[name].mapper
        source_ranks = {source: rank for rank, source in enumerate(mapper.sources)}

        @lru_cache(10_000)
        def layer_rank(place: Place) -> tuple[int, int, Place]:
            return source_ranks.get(place.source, -1), mapper.files.rank(place.file), place

        return Claims(
            self._state,
            name,
            keep_missing=mapper.config.on_missing == "keep" and not pruning,
            sources=source_ranks,
            layering=Layering(layer_rank, mapper.pipeline.from_layers) if mapper.config.merge else None,
        )
