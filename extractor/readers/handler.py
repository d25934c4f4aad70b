"""Reading a source through its `handler` hook, revision by revision."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from pathlib import Path

from ...shared.errors import UsageError
from ...shared.format.model import Reading
from ..digest import digest_of
from ..hooks.load import Hook, describe, load_hook
from ..problems import problem
from ..state.entities import Place, State
from ..trees import LINK, Contents, Files, TreeError, apply_difference
from ..usercode.repository import Run
from ..usercode.revision import Revision
from .base import Results, Setting, Step
from .pool import Task


def load_handler(spec: str, folder: Path) -> Hook:
    hook = load_hook(spec, folder)
    # Calling one of these runs nothing, and a full revision would then remove everything.
    if any(test(hook.target) for test in (iscoroutinefunction, isgeneratorfunction, isasyncgenfunction)):
        raise UsageError(f"The handler `{spec}` is async or a generator. Make it a plain function.")
    return Hook(hook.target, digest_of(spec, hook.fingerprint))


def _problem_key(source: str) -> str:
    return digest_of("handler", source, None)


def _saved_by_handler(state: State, source: str) -> dict[str, set[str]]:
    """Also in a collection that a mapping of other sources has taken over since."""
    mapped = state.cursors[source].readings if source in state.cursors else {}
    return {
        name: {
            entity_id for entity_id, entity in state.entities(name).items() if entity.place == Place(source)
        }
        for name, settings in state.settings.items()
        if settings.writer == "handler" or (settings.writer == "mapping" and name not in mapped)
    }


def forget_handler(state: State, source: str) -> list[str]:
    """Remove what the source's handler saved. Returns the collections that it may have saved to."""
    state.resolve(_problem_key(source))
    state.remove_all(saved := _saved_by_handler(state, source))
    return list(saved)


class HandlerReader:
    # No collection can have this name.
    name = "$handler"

    def __init__(self, hook: Hook, setting: Setting, cleanup: ExitStack) -> None:
        self._hook = hook
        self._setting = setting
        self._cleanup = cleanup
        self._contents: Contents | None = None
        self._tree: dict[str, str] = {}
        self._differences: dict[Step, Files] = {}
        goes_on = setting.last_reading(self.name) == Reading(hook.fingerprint, found=True)
        self._full = not goes_on or setting.route.base is None

    def plan(self, steps: list[Step]) -> dict[Step, list[Task]]:
        base = self._setting.route.base
        ahead = [step for step in steps if not step.aside and (self._full or step.commit != base)]
        before = [base] if base and ahead and not self._full else []
        differences = self._setting.walker.differences([*before, *(step.commit for step in ahead)])
        if before:
            self._advance(differences[0])
        self._differences = dict(zip(ahead, differences[len(before) :], strict=True))
        return {step: [] for step in ahead}

    def _advance(self, difference: Files) -> None:
        apply_difference(
            self._tree, {path: None if name == LINK else name for path, name in difference.items()}
        )

    def read(self, step: Step, results: Results) -> Callable[[], None]:
        """A handler reads as it records. It comes first, and takes its changes back if git fails."""
        return partial(self._record, step)

    def _record(self, step: Step) -> None:
        state, source = self._setting.state, self._setting.source
        self._contents = self._contents or self._cleanup.enter_context(self._setting.walker.trees.contents())
        self._advance(difference := self._differences.pop(step))
        unsaved = _saved_by_handler(state, source) if self._full else {}
        revision = Revision(
            source, step.commit, self._tree, None if self._full else difference, self._contents
        )
        try:
            with (
                state.all_or_nothing(),
                closing(Run(state, self._setting.result, source, "handler", unsaved)) as run,
            ):
                self._hook.target(revision, run)
        except TreeError:
            raise
        except (Exception, SystemExit) as error:
            self._full = True
            state.report(
                _problem_key(source), problem("handler", f"its handler {describe(error)}"), Place(source)
            )
            return
        self._full = False
        state.resolve(_problem_key(source))
        state.remove_all(unsaved)

    def conclude(self) -> Callable[[], None]:
        return lambda: None

    def reading(self, *, finished: bool) -> Reading:
        reading = Reading(self._hook.fingerprint, found=True)
        return reading.lapsed() if self._full else reading
