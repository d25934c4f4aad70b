"""One source of a run, up to the point where its revisions are ready to be recorded."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from ...shared.errors import OperationError
from ...shared.format.model import HANDLER_READING, Cursor
from ...shared.log.chain import Log
from ...shared.state.entry import KnownTags
from ..config.schema import Config
from ..digest import READING_RULES, digest_of
from ..git.mirror import Mirror, Refs
from ..git.remote import Remote
from ..git.revisions import find_route, followed_refs
from ..git.runner import FullDiskError, GitError, Processes, SilentRemoteError
from ..git.signers import Signers
from ..hooks.load import Hook
from ..mapping.mapper import Mapper
from ..route import Route
from ..trees import TreeError

T = TypeVar("T")


class SourceJob:
    def __init__(
        self, name: str, config: Config, mappers: list[Mapper], handler: Hook | None, cache: Path
    ) -> None:
        self.name = name
        self.config = config.sources[name]
        self.mappers = mappers
        self.handler = handler
        self.fingerprints = {mapper.name: mapper.fingerprint for mapper in mappers}
        if handler:
            self.fingerprints[HANDLER_READING] = handler.fingerprint
        self.processes = Processes()
        self._folder = config.folder
        self._cache = cache
        self._refs: Refs = {}

    @cached_property
    def mirror(self) -> Mirror:
        # A handler can read any file, so its cache needs every blob.
        return Mirror(
            self._cache,
            self.name,
            Remote.of(self.config, self._folder),
            self.processes,
            partial=not self.handler,
        )

    def look(self) -> None:
        """Ask the remote where its refs stand."""
        folder = self.mirror.remote.folder
        if folder and not folder.exists():
            raise OperationError(f"There is no repository at {folder}. Check the path.")
        try:
            self._refs = followed_refs(self.mirror, self.config)
        except GitError as error:
            raise self.failure(error) from None

    def failure(self, error: TreeError) -> OperationError:
        if isinstance(error, FullDiskError):
            return self.mirror.unusable(error)
        if isinstance(error, SilentRemoteError):
            advice = "Check the network, or raise the source's `timeout`."
        elif self.mirror.remote.folder:
            advice = "Name the top folder of a complete git repository."
        else:
            advice = "Check the `url`, the network and the credentials."
        return OperationError(f"Can't read {self.mirror.remote.shown}: {error}. {advice}")

    @property
    def refs_digest(self) -> str:
        """Changes with the refs, and with the keys that choose among them."""
        choosing = self.config.model_dump(include={"follow", "branch", "tags", "prereleases", "since"})
        return digest_of(READING_RULES, sorted(self._refs.items()), choosing, self.mirror.remote.shown)

    def is_current(self, log: Log) -> bool:
        """Whether there is nothing to record, judged by the head's trailer or by a note in the cache."""
        if (cursor := log.cursors.get(self.name)) is None:
            return False
        if (
            cursor.refs == self.refs_digest
            and not self.is_edited(cursor)
            and all(cursor.readings[name].last_good is None for name in self.fingerprints)
        ):
            return True
        with suppress(OSError):
            return (self.mirror.folder / "idle").read_bytes() == self._idle_note(log)
        return False

    def is_edited(self, cursor: Cursor) -> bool:
        """Whether a mapping or the handler is not as it was when the source was last read."""
        last = {name: reading.fingerprint for name, reading in cursor.readings.items()}
        return not self.fingerprints.items() <= last.items()

    def remember_idle(self, log: Log) -> None:
        """Refs that moved without changing anything reach no changelog, so the cache remembers them."""
        with suppress(OSError):
            (self.mirror.folder / "idle").write_bytes(self._idle_note(log))

    def _idle_note(self, log: Log) -> bytes:
        return digest_of(log.head and log.head.digest, self.refs_digest, self.fingerprints).encode()

    def fetching(self, work: Callable[[], T]) -> T:
        """Bring the cache up to date, and do work that reads from it.

        A cache that fails, as one does after a kill, is built again.
        """
        with self.mirror.locked():
            try:
                was_cached = self.mirror.folder.exists()
                try:
                    return self._updated(work)
                except (GitError, OSError) as error:
                    if not was_cached or isinstance(error, SilentRemoteError):
                        raise
                self.mirror.wipe()
                self.look()
                return self._updated(work)
            except GitError as error:
                raise self.failure(error) from None

    def _updated(self, work: Callable[[], T]) -> T:
        self.mirror.update(self._refs)
        return work()

    def route(self, cursor: Cursor | None, known: KnownTags, heads: Callable[[], set[str]]) -> Route:
        route = find_route(self.mirror, self.config, self._refs, cursor, known, heads)
        if self.config.allowed_signers is None:
            return route
        signers = Signers(self.mirror, self._folder / Path(self.config.allowed_signers).expanduser())
        if self.config.follow == "tags":
            signers.require_tags(route, self._refs)
            return route
        return signers.signed_commits(route)
