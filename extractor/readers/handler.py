"""Running a source's `handler` hook, revision by revision."""

from collections.abc import Callable, Mapping
from contextlib import closing
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from pathlib import Path
from threading import Lock
from typing import Any

from ...shared.errors import UsageError
from ...shared.format.model import Problem
from ...shared.text import did_you_mean
from .. import formats
from ..digest import digest_of
from ..formats.base import FormatError, Hints
from ..git.mirror import LINK, Commit, Files
from ..git.runner import GitError, Objects
from ..globs import Globs
from ..hooks.load import Hook, describe, load_hook
from ..run.steps import Read
from ..state.writer import Ledger
from ..usercode.repository import Run


class Revision:
    """A read-only view of a source at one revision, valid during the handler's call."""

    def __init__(
        self, source: str, commit: Commit, tree: Mapping[str, str], read: Read, objects: Objects
    ) -> None:
        self.source = source
        self.name = commit.name
        self.commit = commit.id
        self.date = commit.date
        self.message = commit.message
        # True at the first revision and when the past changed: what isn't saved again is then removed.
        self.full = read.full
        # The files that are new or different since the revision before; all of them when `full`.
        self.changed = sorted(tree if read.full else (path for path in read.files if path in tree))
        self.deleted = [] if read.full else sorted(path for path in read.files if path not in tree)
        self._tree = tree
        self._objects = objects
        self._reading = Lock()

    @property
    def paths(self) -> list[str]:
        return sorted(self._tree)

    def glob(self, *globs: str) -> list[str]:
        """The paths that match, with the meaning that `files` gives to globs."""
        return sorted(filter(Globs(globs, paths=True).matches, self._tree))

    def __contains__(self, path: str) -> bool:
        return path in self._tree

    def read(self, path: str) -> bytes:
        if path not in self._tree:
            raise FileNotFoundError(f"{self.name} has no file {path}.{did_you_mean(path, self._tree)}")
        with self._reading:  # One git process serves every thread.
            ((_, data),) = self._objects.read([self._tree[path]])
        return data

    def load(self, path: str) -> Any:
        """The file's content as JSON values, read by its extension. A YAML stream gives a list."""
        try:
            content = formats.read(self.read(path), formats.format_of(path), "utf-8", Hints())
        except FormatError as error:
            content = formats.Content([], flaws=[error.flaw])
        for flaw in content.flaws:
            if flaw.severity == "error":
                raise ValueError(f"{path}:{flaw.line or 1}: {flaw.cause}")
        return content.documents[0] if len(content.documents) == 1 else content.documents


Handler = Callable[[Revision, Run], None]


def load_handler(spec: str, folder: Path) -> Hook:
    hook = load_hook(spec, folder)
    # Calling one of these runs nothing, and a full revision would then remove everything.
    if any(test(hook.target) for test in (iscoroutinefunction, isgeneratorfunction, isasyncgenfunction)):
        raise UsageError(f"The handler `{spec}` is async or a generator. Make it a plain function.")
    return hook


def handler_problem_key(source: str) -> str:
    return digest_of("handler", source, None)


def owned_by_handler(ledger: Ledger, source: str) -> dict[str, set[str]]:
    """Also in a collection that a mapping of other sources has taken over since."""
    mapped = ledger.cursors[source].readings if source in ledger.cursors else {}
    return {
        name: {
            entity_id
            for entity_id, entity in ledger.recorder.entities[name].items()
            if entity.place == (source, "", "")
        }
        for name, settings in ledger.settings.items()
        if settings.writer == "handler" or (settings.writer == "mapping" and name not in mapped)
    }


class HandlerRunner:
    def __init__(self, handler: Handler, source: str, ledger: Ledger, tree: Files, objects: Objects) -> None:
        self._handler = handler
        self._source = source
        self._ledger = ledger
        self._objects = objects
        self._tree: dict[str, str] = {}
        self._update_tree(tree)
        self.failed = False

    def _update_tree(self, files: Files) -> None:
        for path, blob in files.items():
            if blob and blob != LINK:
                self._tree[path] = blob
            else:
                self._tree.pop(path, None)

    def run(self, commit: Commit, read: Read) -> None:
        ledger, recorder = self._ledger, self._ledger.recorder
        self._update_tree(read.files)
        read = Read(read.files, read.full or self.failed)
        unsaved = owned_by_handler(ledger, self._source) if read.full else {}
        settings, key = dict(ledger.settings), handler_problem_key(self._source)
        try:
            with recorder.all_or_nothing(), closing(Run(ledger, self._source, "handler", unsaved)) as run:
                self._handler(Revision(self._source, commit, self._tree, read, self._objects), run)
        except GitError:
            raise
        except (Exception, SystemExit) as error:
            ledger.settings, self.failed = settings, True
            recorder.report(
                Problem(key, "error", self._source, commit.name, f"its handler {describe(error)}")
            )
            return
        self.failed = False
        recorder.resolve(key)
        for collection, ids in unsaved.items():
            for entity_id in sorted(ids):
                recorder.remove(collection, entity_id)
