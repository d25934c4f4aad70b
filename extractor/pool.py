"""Parsing many files in order: in this process, or in a bounded pool when the work is worth one."""

import math
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from ..shared.errors import OperationError
from .expressions import File
from .git import Git, Objects
from .mapping import Mapper
from .parsed import Parsed

# Work is counted in bytes of JSON, which are read at roughly 100 MB a second.
_WORK_PER_FILE = 3_000
_WORK_PER_BATCH = 4_000_000
_WORK_WORTH_A_POOL = 25_000_000
_MOST_WORKERS = 8


class Task(NamedTuple):
    mapper: Mapper
    file: File
    blob: str
    size: int


def cpu_count(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use. Python's own counts ignore a container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in files).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


def parse_all(git: Git, tasks: Sequence[Task], workers: int | None) -> Generator[Parsed]:
    batches, work = _batches(tasks)
    workers = min(workers or min(cpu_count(), _MOST_WORKERS), len(batches))
    # Workers are forked, so that they inherit hooks that can't be pickled. Only Linux forks safely.
    if workers > 1 and work >= _WORK_WORTH_A_POOL and sys.platform == "linux":
        yield from _in_pool(git, tasks, batches, workers)
    elif tasks:
        with git.objects() as objects:
            yield from _parse(objects, tasks)


def _parse(objects: Objects, tasks: Sequence[Task]) -> Iterator[Parsed]:
    for task, (_, data) in zip(tasks, objects.read([task.blob for task in tasks]), strict=True):
        yield task.mapper(task.file, data)


def _batches(tasks: Sequence[Task]) -> tuple[list[slice], int]:
    batches: list[slice] = []
    start = total = started_at = 0
    for end, task in enumerate(tasks, 1):
        total += (task.size + _WORK_PER_FILE) * task.mapper.slowness(task.file.path)
        if total - started_at >= _WORK_PER_BATCH or end == len(tasks):
            batches.append(slice(start, end))
            start, started_at = end, total
    return batches, total


def _in_pool(git: Git, tasks: Sequence[Task], batches: list[slice], workers: int) -> Iterator[Parsed]:
    import multiprocessing
    from concurrent.futures import Future
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # Workers leave when this pipe closes: on an error, on a signal, and when we are killed outright.
    watched, held_open = os.pipe()
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, context, _Worker.start, (git, tasks, watched, held_open))
    pending: deque[Future[list[Parsed]]] = deque()
    try:
        for batch in batches:
            pending.append(pool.submit(_Worker.parse, batch))
            if len(pending) > 3 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenProcessPool:
        raise OperationError(
            "A parsing process died, perhaps for lack of memory. Retry with --workers 1."
        ) from None
    finally:
        os.close(held_open)
        pool.shutdown(cancel_futures=True)
        os.close(watched)


class _Worker:
    """The state of one forked process, which reads its own blobs so that none passes through the parent."""

    tasks: Sequence[Task]
    objects: Objects
    keep_open = ExitStack()

    @classmethod
    def start(cls, git: Git, tasks: Sequence[Task], watched: int, held_open: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.close(held_open)
        threading.Thread(target=cls._leave_with_parent, args=(watched,), daemon=True).start()
        cls.tasks = tasks
        cls.objects = cls.keep_open.enter_context(git.objects())

    @classmethod
    def _leave_with_parent(cls, watched: int) -> None:
        os.read(watched, 1)
        cls.keep_open.close()
        os._exit(0)

    @classmethod
    def parse(cls, batch: slice) -> list[Parsed]:
        return list(_parse(cls.objects, cls.tasks[batch]))
