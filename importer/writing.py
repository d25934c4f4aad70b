"""Sending a plan to a store in batches, with its indexes dropped before and built after."""

from collections.abc import Iterable, Iterator

from ..shared.failpoints import failpoint
from ..shared.progress import Progress
from ..shared.records.settings import Index, history_name, stored_names
from .limits import MAX_BATCH_BYTES
from .planning.documents import HISTORY_INDEX, REVISIONS_INDEX
from .planning.plan import Plan
from .result import ImportResult
from .stores.base import REVISIONS, Batch, Store, ValueTakenError, Write, Writer


def write_plan(writer: Writer, plan: Plan, result: ImportResult, batch_size: int, progress: Progress) -> None:
    """An old index could reject a new document, and a new one is quicker to build afterwards."""
    failpoint("import.before-write")
    indexes: dict[str, list[Index]] = {name: [] for name in plan.stored}
    for name, settings in plan.collections.items():
        indexes[name] = settings.all_indexes
        if settings.history:
            indexes[history_name(name)] = [HISTORY_INDEX]
    for name, wanted in indexes.items():
        writer.drop_indexes(name, plan.indexes_to_keep(name) if name in plan.collections else wanted)
    collections = [*stored_names(plan.collections), REVISIONS]
    writes: list[Write] | None = plan.writes
    for tries_left in (2, 1, 0):
        try:
            writer.write(collections, _all_batches(writes, plan, result, batch_size, progress))
            break
        except ValueTakenError:
            if not tries_left or (writes := writer.untangled(plan.writes)) is None:
                raise
    for name, wanted in (indexes | {REVISIONS: [REVISIONS_INDEX]}).items():
        for index in wanted:
            if reason := writer.create_index(name, index):
                result.notes.append(
                    f"The index on {', '.join(index.fields)} of `{name}` was not built: {reason}."
                )


def _all_batches(
    writes: list[Write], plan: Plan, result: ImportResult, batch_size: int, progress: Progress
) -> Iterator[Batch]:
    """Entities have batches to themselves, so that rows can't split a small import in two."""
    done = result.history_rows = 0
    for batch in _batches(plan.store, writes, batch_size):
        yield batch
        done += len(batch)
        progress("writing", done, len(writes))
    for batch in _batches(plan.store, plan.rows(), batch_size):
        result.history_rows += sum(write.collection != REVISIONS for write, _ in batch)
        # Rows have no order across collections, and each turn to another costs a round trip.
        yield sorted(batch, key=lambda item: item[0].collection)


def _batches(store: Store, writes: Iterable[Write], most: int) -> Iterator[Batch]:
    encode = store.encode
    batch: Batch = []
    size = 0
    for write in writes:
        data = b"" if write.mode == "remove" else encode(write)
        size += len(data)
        if batch and (size > MAX_BATCH_BYTES or len(batch) == most):
            failpoint("import.between-batches")
            yield batch
            batch, size = [], len(data)
        batch.append((write, data))
    failpoint("import.between-batches")
    if batch:
        yield batch
