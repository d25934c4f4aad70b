"""Parsing many files in order: in this process, or in a bounded pool when the work is worth one."""

import math
import os
import pickle
import signal
import sys
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import compress, islice
from pathlib import Path
from typing import BinaryIO, cast

from ...shared.errors import OperationError
from ...shared.processes import lifeline, widen_pipe
from ..hooks.failures import exits_as_errors
from ..mapping.parsed import Parsed
from ..trees import Trees
from .parsing import Answer, Listener, Task, answers

# Work is counted in bytes of JSON, which are read at roughly 100 MB a second.
_WORK_PER_FILE = 3_000
_LEAST_WORK_PER_BATCH = 500_000
_MOST_WORK_PER_BATCH = 8_000_000
# For each worker, so that none is left with much when the others have finished.
_LEAST_BATCHES = 10
_WORK_WORTH_A_POOL = 25_000_000
_MOST_WORKERS = 8


def cpu_count(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use. Python's own counts ignore a container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in files).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


def parse_all(
    trees: Trees, sizes: Mapping[str, int], tasks: Sequence[Task], workers: int | None
) -> Generator[tuple[Task, Parsed]]:
    """Each task with its result, in order."""
    amounts = [
        (sizes.get(task.content, 0) + _WORK_PER_FILE) * task.mapper.slowness(task.file.path) for task in tasks
    ]
    workers = min(workers or min(cpu_count(), _MOST_WORKERS), len(tasks))
    # Workers are forked, so that they inherit hooks that can't be pickled. Only Linux forks safely.
    if workers > 1 and sum(amounts) >= _WORK_WORTH_A_POOL and sys.platform == "linux":
        yield from _in_pool(trees, sizes, tasks, amounts, workers)
    elif tasks:
        with trees.contents() as contents:
            parsed = map(Listener().parsed, tasks, answers(contents, tasks, sizes))
            yield from zip(tasks, parsed, strict=True)


def _shared_out(tasks: Sequence[Task], amounts: list[int], workers: int, batch: int) -> list[int]:
    """Each task's worker. A file stays with one, which remembers it, unless it is too much for one alone."""
    by_file = Counter[tuple[str, str]]()
    for task, amount in zip(tasks, amounts, strict=True):
        by_file[task.key] += amount
    most, loads, current = sum(amounts) / workers / 2, [0] * workers, 0
    owners: dict[tuple[str, str], int] = {}
    chosen: list[int] = []
    for task, amount in zip(tasks, amounts, strict=True):
        # Neighbours go to one worker, for git's sake, until that is a batch ahead.
        if loads[current] - min(loads) >= batch:
            current = loads.index(min(loads))
        chosen.append(current if by_file[task.key] > most else owners.setdefault(task.key, current))
        loads[chosen[-1]] += amount
    return chosen


def _batch_lengths(amounts: Iterable[int], batch: int) -> list[int]:
    lengths, total = [0], 0
    for amount in amounts:
        if total >= batch:
            lengths.append(total := 0)
        lengths[-1] += 1
        total += amount
    return lengths


def _in_pool(
    trees: Trees, sizes: Mapping[str, int], tasks: Sequence[Task], amounts: list[int], workers: int
) -> Iterator[tuple[Task, Parsed]]:
    """Each worker answers its share in batches, and a full pipe holds back one that is ahead.

    concurrent.futures would pass every result through a thread that competes with recording for the GIL.
    """
    import multiprocessing

    batch = min(max(sum(amounts) // workers // _LEAST_BATCHES, _LEAST_WORK_PER_BATCH), _MOST_WORK_PER_BATCH)
    chosen = _shared_out(tasks, amounts, workers, batch)
    with ExitStack() as stack:
        results: list[BinaryIO] = []
        for number in range(workers):
            reader, writer = _pipe(stack)
            results.append(reader)
            is_own = [worker == number for worker in chosen]
            lengths = _batch_lengths(compress(amounts, is_own), batch)
            arguments = (trees, sizes, [*compress(tasks, is_own)], lengths, writer, results)
            process = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
            process.start()
            stack.callback(process.join)
            # In a group of its own, a worker can be ended together with whatever its hooks have started.
            pid = cast("int", process.pid)
            with suppress(ProcessLookupError):
                os.setpgid(pid, pid)
            stack.enter_context(lifeline(pid))
            stack.callback(_kill_group, pid)
            writer.close()
        received, listeners = [*map(_received, results)], [Listener() for _ in results]
        for task, worker in zip(tasks, chosen, strict=True):
            yield task, listeners[worker].parsed(task, next(received[worker]))


def _received(results: BinaryIO) -> Iterator[Answer]:
    while True:
        try:
            batch: list[Answer] | OperationError = pickle.load(results)
        except (EOFError, pickle.UnpicklingError):
            raise OperationError(
                "A parsing process died, perhaps for lack of memory. Retry with --workers 1."
            ) from None
        if isinstance(batch, OperationError):
            raise batch
        yield from batch


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    widen_pipe(writing)
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb"))


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _work(
    trees: Trees,
    sizes: Mapping[str, int],
    share: list[Task],
    lengths: list[int],
    results: BinaryIO,
    parents_ends: list[BinaryIO],
) -> None:
    """A worker reads its own files, so that none passes through the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in parents_ends:
        end.close()
    with suppress(BrokenPipeError), results:
        try:
            with trees.contents() as contents:
                pending = answers(contents, share, sizes)
                for length in lengths:
                    with exits_as_errors():
                        batch = list(islice(pending, length))
                    results.write(pickle.dumps(batch))
                    # The parent ends the workers as soon as it has their last results.
                    sys.stdout.flush()
                    results.flush()
        except OperationError as error:
            pickle.dump(error, results)
