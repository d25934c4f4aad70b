"""`record()`: a program's saves and deletes as one changelog."""

from collections.abc import Generator, Iterator, MutableMapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ...shared.errors import UnstorableError
from ...shared.format.model import Place, RevisionHead
from ...shared.log.address import Address, open_storage
from ...shared.log.signing import Signer
from ...shared.log.storage import StrPath
from ...shared.records.settings import check_name
from ...shared.records.storable import check_id
from ...shared.records.unique import UniqueValues
from ...shared.text import timestamp
from ..state.entities import Kept, State
from ..state.uniqueness import Gate, clash_under_new_index
from ..state.writer import next_run
from .repository import Run
from .workspace import Edit, Workspace

_UNIQUE_ADVICE = "Nothing was recorded. Change or delete one of the two."


class _Edited(MutableMapping[str, Kept]):
    """A collection's records under a program's edits. Only a walk reads them all."""

    def __init__(self, state: State, collection: str) -> None:
        self._entities = state.entities(collection)
        self._size = state.size(collection)
        self._edits: dict[str, Kept | None] = {}

    def get(self, entity_id: str, default: Any = None) -> Any:
        if entity_id in self._edits:
            return self._edits[entity_id] or default
        return change.doc if (change := self._entities.get(entity_id)) else default

    def __getitem__(self, entity_id: str) -> Kept:
        if doc := self.get(entity_id):
            return doc
        raise KeyError(entity_id)

    def __setitem__(self, entity_id: str, doc: Kept) -> None:
        self._size += self.get(entity_id) is None
        self._edits[entity_id] = doc

    def __delitem__(self, entity_id: str) -> None:
        self._size -= 1
        self._edits[entity_id] = None

    def __iter__(self) -> Iterator[str]:
        yield from (change.id for change in self._entities.changes() if change.id not in self._edits)
        yield from (entity_id for entity_id, doc in self._edits.items() if doc)

    def __len__(self) -> int:
        return self._size


def _require_unique(state: State, edits: list[Edit]) -> None:
    """Only what stands at the end counts, so that values can be swapped."""
    for collection in dict.fromkeys(edit.collection for edit in edits):
        if (values := UniqueValues(collection, state.settings)).indexes:
            offers = {edit.id: edit.doc for edit in edits if edit.collection == collection}
            for entity_id, clash in Gate(state.entities(collection), values).refusals(offers).items():
                raise UnstorableError(f"In `{collection}`, `{entity_id}` {clash}. {_UNIQUE_ADVICE}")


@contextmanager
def record(
    changelogs: Address = "changelogs",
    *,
    name: str | None = None,
    source: str = "program",
    revision: str | None = None,
    cache: StrPath | None = None,
    dry_run: bool = False,
    signing_key: StrPath | None = None,
    trust: StrPath | None = None,
) -> Generator[Run]:
    """Restore the state, and publish one changelog when the block ends. An exception publishes none.

    `name` is the log's. `source` and `revision` (default: `run-N`) label the changes, and serve as a POINT.
    """
    check_name(source)
    check_id(revision or "")
    cache_folder = Path(cache) if cache else None
    storage = open_storage(changelogs)
    name, signer = name and check_name(name), Signer.of(signing_key, trust)
    with next_run(storage, name, cache_folder, dry_run=dry_run, signer=signer) as (state, writer):
        recorded = RevisionHead(source, revision or f"run-{writer.log.runs + 1}", None, timestamp())
        workspace = Workspace(state, "program", partial(_Edited, state))
        with closing(Run(workspace, writer.result)) as run:
            yield run
        state.begin(recorded)
        place = Place(source)
        recorded_settings = dict(state.settings)
        edits = workspace.hand_over(writer.result)
        _require_unique(state, edits)
        for edit in edits:
            if edit.doc is None:
                state.remove(edit.collection, edit.id, edit.action)
            else:
                state.put(edit.collection, edit.id, edit.doc, place, edit.action)
        for collection in state.settings:
            if clash := clash_under_new_index(state, collection, recorded_settings):
                raise UnstorableError(f"In `{collection}`, {clash}. {_UNIQUE_ADVICE}")
        writer.result.revisions = 1
        writer.add_revision(even_if_empty=False)
        writer.publish(writer.summarise())
