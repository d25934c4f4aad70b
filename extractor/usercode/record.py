"""`record()`: a program's saves and deletes as one changelog."""

from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from ...shared.format.model import RevisionHead
from ...shared.log.address import Address, open_storage
from ...shared.log.storage import StrPath
from ...shared.records.settings import check_name
from ...shared.records.storable import check_id
from ...shared.text import timestamp
from ..state.writer import next_run
from .repository import Run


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
        state.begin(source, recorded.revision)
        with closing(Run(state, writer.result, source, "program", {})) as run:
            yield run
        writer.result.revisions = 1
        writer.add_revision(recorded, even_if_empty=False)
        writer.publish(writer.summarise())
