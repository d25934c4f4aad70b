"""Sending a plan's writes to a store in batches, with its indexes dropped before and built after."""

from collections.abc import Iterable, Iterator

from ..shared.failpoints import failpoint
from ..shared.progress import Progress
from ..shared.records.settings import Index, history_collection_name, stored_collection_names
from .planning.documents import HISTORY_INDEX, REVISIONS_INDEX
from .planning.plan import Plan
from .result import ImportResult
from .stores.base import REVISIONS, Writer
from .stores.writes import Batch, Write, in_batches


def write_plan(writer: Writer, plan: Plan, result: ImportResult, batch_size: int, progress: Progress) -> None:
    """Write the plan's entities and rows, and bring the indexes up to date. It adds its notes to `result`.

    An old index is dropped first, since it could reject a new document. A new one is quicker to build last.
    """
    failpoint("import.before-write")
    target, encode = plan.target, plan.baseline.store.encode
    indexes: dict[str, list[Index]] = {name: [] for name in target.stored_collections}
    for name, settings in target.collections.items():
        indexes[name] = settings.all_indexes
        if settings.history:
            indexes[history_collection_name(name)] = [HISTORY_INDEX]
    for name, wanted in indexes.items():
        kept = plan.indexes_while_writing(name) if name in target.collections else wanted
        writer.sync_indexes(name, kept, build=False)

    def entity_batches(writes: list[Write]) -> Iterator[Batch]:
        done = 0
        for batch in in_batches(writes, encode, batch_size):
            yield batch
            done += len(batch)
            progress("writing", done, len(writes))

    def row_batches(rows: Iterable[Write]) -> Iterator[Batch]:
        for batch in in_batches(rows, encode, batch_size):
            result.history_rows += sum(write.collection != REVISIONS for write, _ in batch)
            # Rows have no order across collections, and each turn to another collection costs a round trip.
            yield sorted(batch, key=lambda item: item[0].collection)

    # Entities have batches to themselves, so that rows can't split a small import into two transactions.
    writer.write(
        [*stored_collection_names(target.collections), REVISIONS], entity_batches(plan.writes), batch_size
    )
    writer.write([], row_batches(plan.rows()), batch_size)

    indexes[REVISIONS] = [REVISIONS_INDEX]
    for name, wanted in indexes.items():
        if wanted:
            for index, reason in writer.sync_indexes(name, wanted, build=True):
                fields = ", ".join(index.fields)
                result.notes.append(f"The index on {fields} of `{name}` was not built: {reason}.")
