"""What the readers of one mapped collection share across its sources."""

from collections.abc import Collection
from functools import cached_property

from ...shared.format.model import Reading
from ..mapping.mapper import Mapper
from ..mapping.names import Unmatched, judge, narrowed
from ..mapping.parsed import Parsed
from ..state.claims import Claims
from ..state.entities import State


class MappedCollection:
    def __init__(self, mapper: Mapper, sources: Collection[str], state: State) -> None:
        self.mapper = mapper
        self.sources = sources
        # The sources that this run has still to read.
        self.waiting: set[str] = set()
        self._state = state
        self._is_new = not self._has_found()
        self._never_seen: Unmatched | None = None

    @cached_property
    def claims(self) -> Claims:
        """Gathered at first use: after any prune, and only if the collection is read."""
        keep_missing = self.mapper.config.on_missing == "keep"
        return Claims(self._state, self.mapper.name, keep_missing=keep_missing, sources=self.sources)

    def _has_found(self) -> bool:
        found = Reading(self.mapper.fingerprint, found=True)
        return any(cursor.readings.get(self.mapper.name) == found for cursor in self._state.cursors.values())

    def is_last_hope(self) -> bool:
        """Whether no other source has found, or may yet find, its records."""
        return not self.waiting and not self._has_found()

    def see_names(self, parsed: Parsed) -> None:
        if parsed.unmatched is not None:
            self._never_seen = narrowed(self._never_seen, parsed.unmatched)

    def judge_if_new(self, *, refuse: bool) -> list[str]:
        """Notes on a mapping that is new or edited. With `refuse`, a harmful slip raises UsageError."""
        if not self._is_new:
            return []
        name = self.mapper.name
        notes = judge(name, self.mapper.config, self._never_seen or {}, refuse=refuse)
        return (
            notes
            if self._state.entities(name)
            else [*notes, f"collections.{name}: the mapping gives no entity."]
        )
