"""Taking one source's readers along its route, and recording each revision."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice

from ...shared.format.model import Cursor, Follow, RevisionHead
from ...shared.progress import Progress
from ...shared.state.entry import KnownTags
from ...shared.text import timestamp
from ..hooks.load import Hook
from ..mapping.parsed import Parsed
from ..readers.base import Reader, Setting, Step, Steps
from ..readers.collection import MappedCollection
from ..readers.handler import HandlerReader
from ..readers.parsing import Task
from ..readers.per_tag import PerTagReader
from ..readers.pool import parse_all
from ..readers.successive import MappingReader
from ..readers.waiting import WaitingRoom
from ..route import Route
from ..state.writer import ChangelogWriter
from ..trees import LINK, Commit


def _steps(route: Route, known: KnownTags) -> Steps:
    def is_new(commit: Commit) -> bool:
        if commit.name == commit.id:
            return commit != route.base
        return known.get(commit.name) != (commit.id, commit.date)

    selected, base = route.names, route.base
    gone = [Commit(tag, commit, "", date, "") for tag, (commit, date) in known.items() if tag not in selected]
    return Steps(
        deleted=[Step(commit, "deleted") for commit in gone],
        late=[Step(commit, "late", is_new(commit)) for commit in route.behind if commit != base],
        edit=base and Step(base),
        again=base and Step(base, new=is_new(base)),
        ahead=[Step(commit, new=is_new(commit)) for commit in route.ahead],
    )


class Replay:
    """`plan` only reads and fetches, so sources can do that at the same time. `record` takes them in turn."""

    def __init__(
        self, setting: Setting, handler: Hook | None, collections: Sequence[MappedCollection]
    ) -> None:
        self.setting = setting
        self._cleanup = ExitStack()
        mapped = [collection.mapper.name for collection in collections]
        self._readers: list[Reader] = (
            [HandlerReader(handler, setting, mapped, self._cleanup)] if handler else []
        )
        self._readers += [
            (PerTagReader if each.mapper.config.per_tag else MappingReader)(each, setting)
            for each in collections
        ]
        self._steps = _steps(setting.route, setting.state.tags(setting.source))
        # Step -> each reader that reads it, with its tasks.
        self._work: dict[Step, list[tuple[Reader, list[Task]]]] = {}
        self._sizes: dict[str, int] = {}

    def plan(self) -> "Replay":
        setting, steps = self.setting, self._steps
        work: dict[Step, list[tuple[Reader, list[Task]]]] = {step: [] for step in steps.in_order()}
        for reader in self._readers:
            for step, tasks in reader.plan(steps).items():
                work[step].append((reader, tasks))
        # The run ends on a step that isn't aside, so that the cursor is brought up to date.
        needed = {*(steps.ahead or [steps.edit]), *steps.deleted}
        self._work = {step: reads for step, reads in work.items() if reads or step.new or step in needed}
        setting.walker.forget()
        wanted = {task.content: None for task in self._tasks() if task.content != LINK}
        self._sizes = setting.walker.trees.fetch(list(wanted))
        return self

    def _tasks(self) -> list[Task]:
        return [task for reads in self._work.values() for _, tasks in reads for task in tasks]

    def record(
        self, writer: ChangelogWriter, follow: Follow, refs: str, workers: int | None, progress: Progress
    ) -> None:
        setting, steps = self.setting, list(self._work)
        parsed = parse_all(setting.walker.trees, self._sizes, self._tasks(), workers)
        stands_at: Commit | None = None
        finished = False
        try:
            with self._cleanup, closing(parsed):
                for number, step in enumerate(steps, 1):
                    revision = self._head(step, writer)
                    self._read_step(step, revision, parsed, last=number == len(steps))
                    self._write_step(step, revision, writer)
                    stands_at = stands_at if step.aside else step.commit
                    progress(setting.source, number, len(steps))
            finished = True
        finally:
            # If git fails half-way, what was recorded stays, and the cursor leaves the next run the rest.
            if stands_at:
                self._move_cursor(stands_at, follow, refs if finished else "", finished=finished)

    def _head(self, step: Step, writer: ChangelogWriter) -> RevisionHead:
        source, commit = self.setting.source, step.commit
        if step is self._steps.edit:
            return RevisionHead(
                source, f"edit-{writer.log.runs + 1}", commit.id, timestamp(), rereads=commit.name
            )
        aside = "gone" if step.aside == "deleted" and not self._work[step] else step.aside
        return RevisionHead(source, commit.name, commit.id, commit.date, aside)

    def _read_step(
        self, step: Step, revision: RevisionHead, parsed: Iterator[tuple[Task, Parsed]], *, last: bool
    ) -> None:
        waiting = WaitingRoom(self.setting.state.spool.folder)
        actions = [
            reader.read(
                step,
                [
                    (task, waiting.admit(result, self._sizes.get(task.content, 0)))
                    for task, result in islice(parsed, len(tasks))
                ],
            )
            for reader, tasks in self._work[step]
        ]
        actions += [reader.conclude() for reader in self._readers] if last else []
        self.setting.state.begin(revision)
        for action in actions:
            action()

    def _write_step(self, step: Step, revision: RevisionHead, writer: ChangelogWriter) -> None:
        moves = not step.aside and step not in (self._steps.edit, self._steps.again)
        deleted = step.aside == "deleted"
        writer.result.revisions += not deleted and (step.new or moves or bool(self._work[step]))
        writer.add_revision(even_if_empty=revision.is_tag and (step.new or moves or deleted))

    def _move_cursor(self, commit: Commit, follow: Follow, refs: str, *, finished: bool) -> None:
        state, source, route = self.setting.state, self.setting.source, self.setting.route
        before = state.cursors[source].readings if source in state.cursors else {}
        # A collection that is out of the config misses these revisions.
        readings = {name: reading.lapsed() if route.ahead else reading for name, reading in before.items()}
        readings |= {reader.name: reader.reading(finished=finished) for reader in self._readers}
        state.move_cursor(
            source, Cursor(commit.name, commit.id, commit.date, follow, refs, readings, route.left_out)
        )
