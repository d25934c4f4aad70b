"""The test kit: a config's mappings and hooks, run on files that a dict holds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...shared.errors import UsageError
from ...shared.format.model import Problem
from ...shared.log.address import open_storage
from ...shared.log.in_memory import InMemory
from ...shared.log.storage import StrPath
from ...shared.progress import no_progress
from ...shared.records.fields import Record
from ...shared.records.storable import decode
from ...shared.text import a_few
from ..config.load import as_config, config_from, mistake_at
from ..config.schema import DEFAULT_CONFIG, Config, KeyedError
from ..hooks.failures import exits_as_errors
from ..hooks.load import load_handler
from ..mapping.mapper import mappers_of
from ..readers.base import Setting
from ..readers.collection import Collections
from ..readers.walk import Walker
from ..route import Route
from ..state.entities import State
from ..state.result import ExtractResult
from ..state.writer import ChangelogWriter, next_run
from ..trees import Commit, Files, apply_difference
from .replay import Replay

_FIRST_DAY = datetime(2020, 1, 1, tzinfo=UTC)


class Outcome(NamedTuple):
    """Where a sandbox stands after a release."""

    # Collection -> id -> record.
    entities: dict[str, dict[str, Record]]
    # Those that are open, each with its `detail`.
    problems: list[Problem]
    result: ExtractResult


class _Trees:
    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._trees: dict[str | None, dict[str, str]] = {None: {}}

    def add(self, after: str | None, files: Mapping[str, Any]) -> str:
        tree = dict(self._trees[after])
        apply_difference(
            tree, {Path(path).as_posix(): self._keep(content) for path, content in files.items()}
        )
        self._trees[name := _digest(ascii(sorted(tree.items())).encode())] = tree
        return name

    def _keep(self, content: Any) -> str | None:
        if content is None:
            return None
        if not isinstance(content, bytes):
            content = content.encode() if isinstance(content, str) else msgspec.json.encode(content)
        self._contents[name := _digest(content)] = content
        return name

    def differences(
        self, trees: Sequence[str], folders: Iterable[str] = ("",), after: str | None = None
    ) -> list[Files]:
        return [
            {path: new.get(path) for path in sorted(old | new) if old.get(path) != new.get(path)}
            for old, new in pairwise(self._trees[name] for name in (after, *trees))
        ]

    def fetch(self, ids: Sequence[str]) -> dict[str, int]:
        return {name: len(self._contents[name]) for name in ids}

    def contents(self) -> "AbstractContextManager[_Trees]":
        return nullcontext(self)

    def read(self, ids: Sequence[str]) -> Iterator[bytes]:
        return (self._contents[name] for name in ids)


def _digest(data: bytes) -> str:
    return sha1(data, usedforsecurity=False).hexdigest()


class Sandbox:
    def __init__(
        self, config: Config | Record | StrPath = DEFAULT_CONFIG, *, changelogs: StrPath | None = None
    ) -> None:
        """A dict needs no `sources`. The log stays in memory, unless `changelogs` names an empty folder."""
        if isinstance(config, dict):
            config = config_from({"sources": {"data": "."}} | config)
        self._config = config = as_config(config)
        self._storage = InMemory() if changelogs is None else open_storage(Path(changelogs))
        if self._storage.names():
            raise UsageError(f"{changelogs} is not empty, and a sandbox starts a log. Name a new folder.")
        self._mappers = mappers_of(config)
        self._trees = _Trees()
        self._releases: dict[str, list[Commit]] = {name: [] for name in config.sources}

    def release(
        self, files: Mapping[str, Any], tag: str | None = None, *, source: str | None = None
    ) -> Outcome:
        """Change these files, tag the result, and extract.

        Text and bytes are a file's content, None deletes the file, and anything else is written as JSON.
        """
        if (source := source or (next(iter(self._releases)) if len(self._releases) == 1 else "")) not in (
            self._releases
        ):
            raise UsageError(f"Name one of the config's sources with `source=`: {a_few(self._releases)}.")
        earlier = self._releases[source]
        if (tag := tag or f"v{len(earlier) + 1}") in (commit.name for commit in earlier):
            raise UsageError(f"The source `{source}` has a release `{tag}` already. Choose another tag.")
        tree = self._trees.add(earlier[-1].tree if earlier else None, files)
        date = (_FIRST_DAY + timedelta(days=len(earlier))).strftime("%Y-%m-%dT%H:%M:%SZ")
        commit = Commit(tag, _digest(f"{tag} {tree}".encode()), tree, date, tag)
        route = Route([commit], earlier[-1] if earlier else None, [*earlier])
        with exits_as_errors(), next_run(self._storage, self._config.name, None, dry_run=False) as run:
            self._extract(source, route, *run)
            earlier.append(commit)
            return _outcome(*run)

    def _extract(self, source: str, route: Route, state: State, writer: ChangelogWriter) -> None:
        config, keys = self._config, self._config.sources[source]
        collections = Collections(config, self._mappers, state)
        read = [each for each in collections.mapped.values() if source in each.mapper.sources]
        setting = Setting(
            source, keys.url, route, Walker(self._trees, [""]), state, writer.result, collections.claims
        )
        handler = load_handler(keys.handler, config.folder) if keys.handler else None
        replay = Replay(setting, handler, read).plan()
        collections.declare()
        replay.record(writer, "tags", "", 1, no_progress)
        try:
            writer.result.notes += [note for collection in read for note in collection.judge()]
        except KeyedError as error:
            raise mistake_at(config.file, error.keys, str(error)) from None
        writer.publish(writer.summarise())


def _outcome(state: State, writer: ChangelogWriter) -> Outcome:
    entities = {
        name: dict(
            sorted((change.id, decode(bytes(change.doc))) for change in state.entities(name).changes())
        )
        for name in state.settings
    }
    problems = [
        msgspec.structs.replace(found, detail=state.detail(key)) for key, found in state.problems.items()
    ]
    return Outcome(entities, problems, writer.result)
