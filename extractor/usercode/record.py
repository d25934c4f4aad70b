"""`record()`: a program's saves and deletes as one changelog."""

from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from ...shared.format.claims import Place
from ...shared.format.model import RevisionHead
from ...shared.log.address import Address, open_storage
from ...shared.log.storage import StrPath
from ...shared.records.settings import check_name
from ...shared.records.storable import check_id
from ...shared.text import timestamp
from ..state.writer import next_run
from .repository import Run
from .workspace import Workspace


@contextmanager
def record(
    changelogs: Address = "changelogs",
    *,
    name: str | None = None,
    source: str = "program",
    revision: str | None = None,
    cache: StrPath | None = None,
    dry_run: bool = False,
) -> Generator[Run]:
    """Restore the state, and publish one changelog when the block ends. An exception publishes none.

    `name` is the log's. `source` and `revision` (default: `run-N`) label the changes, and serve as a POINT.
    """
    check_name(source)
    check_id(revision or "")
    cache_folder = Path(cache) if cache else None
    storage = open_storage(changelogs)
    with next_run(storage, name and check_name(name), cache_folder, dry_run=dry_run) as (state, writer):
        recorded = RevisionHead(source, revision or f"run-{writer.log.runs + 1}", None, timestamp())
        workspace = Workspace(
            state, "program", lambda name: {key: entity.doc for key, entity in state.entities(name).items()}
        )
        with closing(Run(workspace, writer.result)) as run:
            yield run
        state.begin(source, recorded.revision)
        place = Place(source)
        for edit in workspace.hand_over(writer.result):
            if edit.doc is None:
                state.remove(edit.collection, edit.id, edit.action)
            else:
                state.put(edit.collection, edit.id, edit.doc, place, edit.action)
        writer.result.revisions = 1
        writer.add_revision(recorded, even_if_empty=False)
        writer.publish(writer.summarise())
