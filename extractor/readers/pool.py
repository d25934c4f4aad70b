"""Parsing many files in order: in this process, or in a bounded pool when the work is worth one."""

import math
import os
import pickle
import signal
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from ...shared.errors import OperationError
from ...shared.processes import lifeline, widen_pipe
from ..config.expressions import File
from ..hooks.failures import exits_as_errors
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed
from ..trees import LINK, Contents, Trees

# Work is counted in bytes of JSON, which are read at roughly 100 MB a second.
_WORK_PER_FILE = 3_000
_WORK_PER_BATCH = 500_000
_WORK_WORTH_A_POOL = 25_000_000
_MOST_WORKERS = 8


class Task(NamedTuple):
    mapper: Mapper
    file: File
    # The id of the file's content.
    content: str


class _Work(NamedTuple):
    """Where the tasks' files are, and how large."""

    trees: Trees
    sizes: Mapping[str, int]

    def refusal(self, task: Task) -> Parsed | None:
        if task.content == LINK:
            return Parsed(absence="is a symbolic link, which is not followed; point `files` at its target")
        if (size := self.sizes[task.content]) > task.mapper.max_bytes:
            limit = task.mapper.config.max_file_mb
            cause = f"is over the limit of {limit:g} MB ({size / 1e6:,.1f} MB); raise `max_file_mb`"
            return Parsed.unreadable("too-large", cause)
        return None

    def parse(self, contents: Contents, tasks: Sequence[Task]) -> Iterator[Parsed]:
        refusals = list(map(self.refusal, tasks))
        data = contents.read(
            [task.content for task, refusal in zip(tasks, refusals, strict=True) if not refusal]
        )
        for task, refusal in zip(tasks, refusals, strict=True):
            yield refusal or task.mapper(task.file, next(data))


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
    work = _Work(trees, sizes)
    batches, amount = _batches(tasks, sizes)
    workers = min(workers or min(cpu_count(), _MOST_WORKERS), len(batches))
    # Workers are forked, so that they inherit hooks that can't be pickled. Only Linux forks safely.
    if workers > 1 and amount >= _WORK_WORTH_A_POOL and sys.platform == "linux":
        yield from _in_pool(work, [tasks[batch] for batch in batches], workers)
    elif tasks:
        with trees.contents() as contents:
            yield from zip(tasks, work.parse(contents, tasks), strict=True)


def _batches(tasks: Sequence[Task], sizes: Mapping[str, int]) -> tuple[list[slice], int]:
    batches: list[slice] = []
    start = total = started_at = 0
    for end, task in enumerate(tasks, 1):
        total += (sizes.get(task.content, 0) + _WORK_PER_FILE) * task.mapper.slowness(task.file.path)
        if total - started_at >= _WORK_PER_BATCH or end == len(tasks):
            batches.append(slice(start, end))
            start, started_at = end, total
    return batches, total


def _in_pool(work: _Work, batches: list[Sequence[Task]], workers: int) -> Iterator[tuple[Task, Parsed]]:
    """Workers take the batches in turn, and a full pipe holds back one that is ahead.

    concurrent.futures would pass every result through a thread that competes with recording for the GIL.
    """
    import multiprocessing

    with ExitStack() as stack:
        results: list[BinaryIO] = []
        for number in range(workers):
            reader, writer = _pipe(stack)
            results.append(reader)
            arguments = (work, batches[number::workers], writer, results)
            process = multiprocessing.get_context("fork").Process(target=_work, args=arguments)
            process.start()
            stack.callback(process.join)
            # In a group of its own, a worker can be ended together with whatever its hooks have started.
            pid = cast(int, process.pid)
            with suppress(ProcessLookupError):
                os.setpgid(pid, pid)
            stack.enter_context(lifeline(pid))
            stack.callback(_kill_group, pid)
            writer.close()
        for number, batch in enumerate(batches):
            try:
                answer: list[Parsed] | OperationError = pickle.load(results[number % workers])
            except (EOFError, pickle.UnpicklingError):
                raise OperationError(
                    "A parsing process died, perhaps for lack of memory. Retry with --workers 1."
                ) from None
            if isinstance(answer, OperationError):
                raise answer
            yield from zip(batch, answer, strict=True)


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    reading, writing = os.pipe()
    widen_pipe(writing)
    return stack.enter_context(open(reading, "rb")), stack.enter_context(open(writing, "wb"))


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _work(work: _Work, share: list[Sequence[Task]], results: BinaryIO, parents_ends: list[BinaryIO]) -> None:
    """A worker reads its own files, so that none passes through the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in parents_ends:
        end.close()
    with suppress(BrokenPipeError), results:
        try:
            with work.trees.contents() as contents:
                for batch in share:
                    with exits_as_errors():
                        parsed = list(work.parse(contents, batch))
                    results.write(pickle.dumps(parsed))
                    # The parent ends the workers as soon as it has their last results.
                    sys.stdout.flush()
                    results.flush()
        except OperationError as error:
            pickle.dump(error, results)
