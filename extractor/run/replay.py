"""Taking one source's readers along its route, and recording each revision."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice

from ...shared.format.model import Cursor, Follow, RevisionHead
from ...shared.progress import Progress
from ..hooks.load import Hook
from ..mapping.parsed import Parsed
from ..readers.base import Reader, Setting, Step
from ..readers.collection import MappedCollection
from ..readers.handler import HandlerReader
from ..readers.mapped import mapping_reader
from ..readers.pool import Task, parse_all
from ..route import KnownTags, Route
from ..state.writer import ChangelogWriter
from ..trees import LINK, Commit


def _steps(route: Route, known: KnownTags) -> list[Step]:
    """Deleted tags, then older ones, then those that move the state."""

    def is_new(commit: Commit) -> bool:
        if commit.name == commit.id:
            return commit != route.base
        return known.get(commit.name) != (commit.id, commit.date)

    selected = route.names
    gone = [Commit(tag, commit, "", date, "") for tag, (commit, date) in known.items() if tag not in selected]
    return [
        *(Step(commit, "deleted", new=False) for commit in gone),
        *(Step(commit, "late", is_new(commit)) for commit in route.behind),
        *(Step(commit, None, is_new(commit)) for commit in route.ahead),
    ]


class Replay:
    """`plan` only reads and fetches, so sources can do that at the same time. `record` takes them in turn."""

    def __init__(
        self, setting: Setting, handler: Hook | None, collections: Sequence[MappedCollection]
    ) -> None:
        self.setting = setting
        self._cleanup = ExitStack()
        self._readers: list[Reader] = [HandlerReader(handler, setting, self._cleanup)] if handler else []
        self._readers += [mapping_reader(collection, setting) for collection in collections]
        # Step -> each reader that reads it, with its tasks.
        self._work: dict[Step, list[tuple[Reader, list[Task]]]] = {}
        self._sizes: dict[str, int] = {}

    def plan(self) -> "Replay":
        setting = self.setting
        steps = _steps(setting.route, setting.state.tags.get(setting.source, {}))
        work: dict[Step, list[tuple[Reader, list[Task]]]] = {step: [] for step in steps}
        for reader in self._readers:
            for step, tasks in reader.plan(steps).items():
                work[step].append((reader, tasks))
        self._work = {step: reads for step, reads in work.items() if reads or step.new or not step.aside}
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
        with self._cleanup, closing(parsed):
            for number, step in enumerate(steps, 1):
                last = number == len(steps)
                self._read_step(step, parsed, last=last)
                self._write_step(step, writer)
                if not step.aside:
                    # Until the last revision, the cursor leaves a run that stops early enough to do.
                    self._move_cursor(step.commit, follow, refs if last else "", finished=last)
                progress(setting.source, number, len(steps))

    def _read_step(self, step: Step, parsed: Iterator[tuple[Task, Parsed]], *, last: bool) -> None:
        actions = [reader.read(step, list(islice(parsed, len(tasks)))) for reader, tasks in self._work[step]]
        actions += [reader.conclude() for reader in self._readers] if last else []
        self.setting.state.begin(self.setting.source, step.commit.name)
        for action in actions:
            action()

    def _write_step(self, step: Step, writer: ChangelogWriter) -> None:
        source, commit = self.setting.source, step.commit
        cursor = self.setting.state.cursors.get(source)
        moved = not step.aside and (cursor and (cursor.revision, cursor.commit)) != (commit.name, commit.id)
        deleted = step.aside == "deleted"
        writer.result.revisions += not deleted and (step.new or moved or bool(self._work[step]))
        revision = RevisionHead(source, commit.name, commit.id, commit.date, step.aside)
        writer.add_revision(revision, even_if_empty=revision.is_tag and (step.new or moved or deleted))

    def _move_cursor(self, commit: Commit, follow: Follow, refs: str, *, finished: bool) -> None:
        state, source = self.setting.state, self.setting.source
        before = state.cursors[source].readings if source in state.cursors else {}
        # A collection that is out of the config misses these revisions.
        readings = {name: reading.lapsed() for name, reading in before.items()}
        readings |= {reader.name: reader.reading(finished=finished) for reader in self._readers}
        state.move_cursor(source, Cursor(commit.name, commit.id, commit.date, follow, refs, readings))
