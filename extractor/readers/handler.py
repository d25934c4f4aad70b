"""Reading a source through its `handler` hook, revision by revision."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing
from functools import cached_property, partial, reduce
from inspect import (
    isasyncgen,
    isawaitable,
    iscoroutine,
    isgenerator,
)
from itertools import groupby
from operator import attrgetter

from ...shared.errors import UsageError
from ...shared.format.model import HANDLER_READING, Place, Problem, Reading, short_revision
from ...shared.text import a_few
from ..digest import digest_of
from ..hooks.failures import describe
from ..hooks.load import Hook
from ..problems import problem
from ..state.claims import Claims
from ..state.entities import Kept, State
from ..trees import LINK, Commit, Contents, Files, TreeError, apply_difference
from ..usercode.repository import Run
from ..usercode.revision import Revision
from ..usercode.workspace import Edit, Workspace
from .base import Results, Setting, Step, Steps
from .parsing import Task


def _problem_key(source: str) -> str:
    return digest_of("handler", source, None)


def _handled_collections(state: State, mapped: Collection[str]) -> list[str]:
    """Also one that a mapping of other sources has taken over since. `mapped` are the source's own."""
    return [
        name
        for name, settings in state.settings.items()
        if settings.writer != "program" and name not in mapped
    ]


def forget_handler(state: State, source: str, claims: Callable[[str], Claims]) -> list[str]:
    """Withdraw what the source's handler saved. Returns the collections that it may have saved to."""
    state.resolve(_problem_key(source))
    collections = _handled_collections(state, state.cursors[source].readings)
    for name in collections:
        claims(name).replace(source, "", {"": None}, full=False)
    return collections


def _extended(past: str, commit: Commit) -> str:
    """Commits need no digest, since each names its own past."""
    return past if commit.name == commit.id else digest_of(past, commit.name, commit.id)


class HandlerReader:
    """What a handler has saved is always what it would have saved in a fresh log.

    So when its code or the revisions behind it change, it starts over with empty repositories, and the
    net difference is recorded.
    """

    name = HANDLER_READING

    def __init__(self, hook: Hook, setting: Setting, mapped: Collection[str], cleanup: ExitStack) -> None:
        self._hook = hook
        self._setting = setting
        self._place = Place(setting.source)
        cursor = setting.state.cursors.get(setting.source)
        self._mapped = {*mapped, *(cursor.readings if cursor else ())}
        self._cleanup = cleanup
        self._last = setting.last_reading(self.name)
        self._past = reduce(_extended, setting.route.behind, digest_of(setting.route.choice))
        self._reading = self._last or Reading("", found=False)
        self._workspace = Workspace(setting.state, "handler", self._saved_before)
        # True while the workspace is being filled from nothing, and the state has what an earlier one saved.
        self._starting_over = True
        self._starts_empty = True
        self._ahead = set(setting.route.ahead)
        # The revisions that it must get through one of, before a new start may replace what the state has.
        self._far_enough: set[str] = set()
        self._calls: dict[Step, list[tuple[Commit, Files]]] = {}
        self._tree: dict[str, str] = {}
        self._last_good = ""
        # The paths that changed since the last good revision, each with its content there.
        self._touched: Files = {}
        self._failed_at: list[str] = []

    def _saved_before(self, collection: str) -> dict[str, Kept]:
        return {} if self._starts_empty else self._setting.claims(collection).records_at(self._place)

    def plan(self, steps: Steps) -> dict[Step, list[Task]]:
        calls = {step: [step.commit] for step in steps.ahead}
        start, to_repeat = self._way_on()
        self._starts_empty = self._starting_over = to_repeat is None
        if to_repeat is None:
            host = self._host(steps)
            calls = {host: []} | calls
            calls[host] = self._setting.route.earlier() + calls[host]
            self._far_enough = self._as_far_as_before([commit.name for commit in calls[host]], steps)
        elif to_repeat and steps.again:
            calls = {steps.again: to_repeat} | calls
        commits = [commit for listed in calls.values() for commit in listed]
        differences = iter(
            self._setting.walker.walk([start, *commits] if start else commits).differences if calls else ()
        )
        if start and calls:
            self._advance(next(differences))
            self._last_good, self._touched = start.name, {}
        self._calls = {
            step: [(commit, next(differences)) for commit in listed] for step, listed in calls.items()
        }
        return {step: [] for step in calls}

    def _way_on(self) -> tuple[Commit | None, list[Commit] | None]:
        """The last revision that it got through, and those since that it failed at; None to start over."""
        last, route = self._last, self._setting.route
        if not (last and route.base and last.found_with(self._hook.fingerprint) and last.past == self._past):
            return None, None
        if last.last_good is None:
            return route.base, []
        earlier = route.earlier()
        for count, commit in enumerate(earlier, 1):
            if commit.name == last.last_good:
                return commit, earlier[count:]
        return None, None if last.last_good else earlier

    def _host(self, steps: Steps) -> Step:
        """The step that records a new start: the tag that changed the past, if one did."""
        same_code = self._last and self._last.fingerprint == self._hook.fingerprint
        causes = [*steps.deleted, *(step for step in steps.late if step.new)]
        return (causes[-1] if same_code and causes else steps.edit) if steps.edit else steps.ahead[0]

    def _as_far_as_before(self, replayed: list[str], steps: Steps) -> set[str]:
        """Code that fails where it used to work must not roll the entities back, or remove them all."""
        good = self._last.last_good if self._last else ""
        first = replayed.index(good) if good in replayed else 0 if good == "" else len(replayed) - 1
        return {*replayed[first:], *(step.commit.name for step in steps.ahead), *([""] if good == "" else [])}

    def _advance(self, difference: Files) -> None:
        self._touched = {path: self._tree.get(path) for path in difference} | self._touched
        apply_difference(
            self._tree, {path: None if name == LINK else name for path, name in difference.items()}
        )

    @cached_property
    def _contents(self) -> Contents:
        return self._cleanup.enter_context(self._setting.walker.trees.contents())

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        failure = None
        for commit, difference in self._calls.pop(step):
            self._advance(difference)
            failure = self._call(commit)
        return partial(self._record, step, failure)

    def _call(self, commit: Commit) -> Problem | None:
        touched = [path for path, content in self._touched.items() if self._tree.get(path) != content]
        setting = self._setting
        revision = Revision(
            setting.source, commit, self._tree, touched if self._last_good else None, self._contents
        )
        try:
            with self._workspace.all_or_nothing(), closing(Run(self._workspace, setting.result)) as run:
                _refuse_work_left_undone(self._hook.target(revision, run))
        except TreeError:
            raise
        except BaseException as error:
            self._failed_at.append(commit.name)
            cause, detail = describe(error)
            return problem("handler", f"its handler {cause}", detail=detail)
        self._last_good, self._touched = commit.name, {}
        return None

    def _record(self, step: Step, failure: Problem | None) -> None:
        state, key = self._setting.state, _problem_key(self._setting.source)
        if failure:
            state.report(key, failure, self._place)
        else:
            state.resolve(key)
        if step.commit in self._ahead:
            self._past = _extended(self._past, step.commit)
        if self._starting_over and self._last_good not in self._far_enough:
            self._reading = self._reading.lapsed()
            return
        self._take_in()
        self._reading = Reading(
            self._hook.fingerprint, True, past=self._past, last_good=self._last_good if failure else None
        )

    def _take_in(self) -> None:
        setting, edits = self._setting, self._workspace.hand_over(self._setting.result)
        collections = dict.fromkeys(edit.collection for edit in edits)
        if self._starting_over and (self._last or setting.route.base):
            edits = _net(edits)
        for collection, action, docs in _batches(edits):
            setting.claims(collection).save({self._place: docs}, action)
        for name in (
            _handled_collections(setting.state, self._mapped) if self._starting_over and self._last else ()
        ):
            claims, collections[name] = setting.claims(name), None
            if unsaved := claims.records_at(self._place).keys() - self._workspace.shelf(name).docs.keys():
                claims.save({self._place: dict.fromkeys(sorted(unsaved))})
        for name in collections:
            setting.claims(name).report_disputes()
        self._starting_over = False

    def conclude(self) -> Callable[[], None]:
        return self._note_failures

    def _note_failures(self) -> None:
        """A failure that a later revision has mended leaves no open problem, yet its revision was skipped."""
        if self._failed_at and self._failed_at[-1] != self._setting.route.newest.name:
            skipped = a_few([*map(short_revision, self._failed_at)])
            self._setting.result.notes.append(
                f"{self._setting.source}: its handler raised at {skipped}, and went on without"
            )

    def reading(self, *, finished: bool) -> Reading:
        return self._reading


def _net(edits: list[Edit]) -> list[Edit]:
    """Each entity's last edit, in order."""
    last: dict[tuple[str, str], Edit] = {}
    for edit in edits:
        last.pop((edit.collection, edit.id), None)
        last[edit.collection, edit.id] = edit
    return list(last.values())


def _batches(edits: list[Edit]) -> Iterator[tuple[str, str, dict[str, Kept | None]]]:
    """Runs of edits with one collection and action, and no id twice."""
    for (collection, action), run in groupby(edits, attrgetter("collection", "action")):
        docs: dict[str, Kept | None] = {}
        for edit in run:
            if edit.id in docs:
                yield collection, action, docs
                docs = {}
            docs[edit.id] = edit.doc
        yield collection, action, docs


def _refuse_work_left_undone(returned: object) -> None:
    """A wrapper around an async function or a generator saves nothing, which would read as no entities."""
    if isawaitable(returned) or isgenerator(returned) or isasyncgen(returned):
        if iscoroutine(returned):
            returned.close()
        raise UsageError(
            f"it returned a {type(returned).__name__}, which nothing runs; make it a plain function"
        )
