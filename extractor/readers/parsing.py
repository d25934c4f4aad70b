"""Parsing a list of files. Of one that comes up again, only what changed is worked out and passed on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from msgspec import Struct, structs

from ..config.expressions import File
from ..mapping.mapper import Mapper
from ..mapping.parsed import Parsed, Succeeding
from ..mapping.versions import Difference, Versions
from ..trees import LINK, Contents

# Below this, a file is parsed sooner than compared.
LEAST_BYTES = 2000
# A file that is mapped whole each time only saves passing on its unchanged records.
_TIMES_LARGER_IF_WHOLE = 200
# Of the files whose last version a process remembers. Each takes several times its size.
_MOST_REMEMBERED_BYTES = 24_000_000


class Task(NamedTuple):
    mapper: Mapper
    file: File
    # The id of the file's content.
    content: str

    @property
    def key(self) -> tuple[str, str]:
        """The same for every version of the file."""
        return self.mapper.name, self.file.path


class Sequel(Struct):
    difference: Difference
    is_last: bool


Answer = Parsed | Sequel


def _refusal(task: Task, sizes: Mapping[str, int]) -> Parsed | None:
    if task.content == LINK:
        return Parsed(absence="is a symbolic link, which is not followed; point `files` at its target")
    if (size := sizes[task.content]) > task.mapper.max_bytes:
        limit = task.mapper.config.max_file_mb
        cause = f"is over the limit of {limit:g} MB ({size / 1e6:,.1f} MB); raise `max_file_mb`"
        return Parsed.unreadable("too-large", cause)
    return None


def answers(contents: Contents, tasks: Sequence[Task], sizes: Mapping[str, int]) -> Iterator[Answer]:
    refusals = [_refusal(task, sizes) for task in tasks]
    wanted = [task for task, refusal in zip(tasks, refusals, strict=True) if not refusal]
    data = contents.read([task.content for task in wanted])
    is_compared = [
        not refusal
        and sizes[task.content] >= LEAST_BYTES * (1 if task.mapper.is_local else _TIMES_LARGER_IF_WHOLE)
        for task, refusal in zip(tasks, refusals, strict=True)
    ]
    to_come = Counter(task.key for task in compress(tasks, is_compared))
    remembered: dict[tuple[str, str], tuple[Versions, int]] = {}
    room = _MOST_REMEMBERED_BYTES
    for task, refusal, compared in zip(tasks, refusals, is_compared, strict=True):
        if not compared:
            yield refusal or task.mapper(task.file, next(data))
            continue
        to_come[key := task.key] -= 1
        size = sizes[task.content]
        versions, held = remembered.pop(key, (None, 0))
        room += held
        is_last = not to_come[key] or size > room or task.mapper.reads_everything
        if is_last and versions is None:
            yield task.mapper(task.file, next(data))
            continue
        versions = versions or Versions(task.mapper, task.file.path)
        if not is_last:
            remembered[key], room = (versions, size), room - size
        yield Sequel(versions.next(task.file, next(data), is_last=is_last), is_last)


class Listener:
    """Makes whole files again of one process's answers."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, str], Succeeding] = {}

    def parsed(self, task: Task, answer: Answer) -> Parsed:
        if isinstance(answer, Parsed):
            return answer
        difference, before = answer.difference, self._last.pop(task.key, None)
        records = Succeeding(before, difference.parsed.records, difference.removed, difference.splice)
        if not answer.is_last:
            self._last[task.key] = records
        return structs.replace(difference.parsed, records=records)
