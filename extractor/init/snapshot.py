"""Decides whether the config should follow tags or commits, and reads the files of the newest revision."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from ...shared.errors import UsageError
from ...shared.format.model import Follow
from ..config.load import one_off_config, source_name
from ..git.tags import SeveralFamiliesError
from ..run.sources import SourceJob
from ..trees import SYMLINK, TreeError

# A repository is taken to have stopped tagging when its newest tag is this much older than its newest commit.
TAGS_STOPPED_AFTER = timedelta(days=365)


class Snapshot:
    """The files of a repository at its newest tag or its newest commit, as `follow` says.

    `source` is the name that the source will have in the config, and `url` is its URL without credentials.
    """

    def __init__(self, repository: str, follow: Follow, cache: Path) -> None:
        # Only the newest commit is wanted, so the others aren't listed.
        config = one_off_config(repository, None, {"follow": "tags" if follow == "tags" else "head"}, {})
        job = SourceJob(source_name(repository), config, [], None, cache)
        job.read_remote_refs()
        self.follow: Follow = follow
        self.source = job.name
        self.url = job.mirror.remote.display_url
        self.commit = job.fetch_and_run(lambda: job.find_route(None, {}, set)).newest
        self._job = job
        self._sizes: dict[str, int] = {}

    @cached_property
    def blobs(self) -> dict[str, str]:
        """The id of each file's git blob, by path. Symbolic links are left out."""
        tree = self._job.mirror.diff_trees([self.commit.tree])[0]
        return {path: blob for path, blob in tree.items() if blob and blob != SYMLINK}

    def sizes(self, paths: Sequence[str]) -> dict[str, int]:
        """Return each file's size in bytes. The files that the cache lacks are fetched, in one request."""
        unknown = {self.blobs[path] for path in paths}.difference(self._sizes)
        try:
            self._sizes |= self._job.mirror.fetch(list(unknown))
        except TreeError as error:
            raise self._job.explain_failure(error) from None
        return {path: self._sizes[self.blobs[path]] for path in paths}

    def read(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Yield each path with the file's bytes."""
        if paths:
            self.sizes(paths)
            with self._job.mirror.open_blob_reader() as objects:
                yield from zip(paths, objects.read([self.blobs[path] for path in paths]), strict=True)


def choose_snapshots(repository: str, cache: Path, notes: list[str]) -> list[Snapshot]:
    """Return the snapshots to look for data in, the preferred one first.

    That is the newest tag, unless there are no usable tags or tagging has stopped. The newest commit follows
    as a fallback if its files differ. Where tags exist but aren't followed, the reason is appended to
    `notes`.
    """
    try:
        tagged = Snapshot(repository, "tags", cache)
    except UsageError as error:
        if isinstance(error, SeveralFamiliesError):
            notes.append(f"The config follows commits. {error}")
        return [Snapshot(repository, "commits", cache)]
    try:
        newest = Snapshot(repository, "commits", cache)
    except UsageError:  # The repository has no default branch.
        return [tagged]
    tag_date = datetime.fromisoformat(tagged.commit.date)
    if datetime.fromisoformat(newest.commit.date) - tag_date > TAGS_STOPPED_AFTER:
        notes.append(
            f"The config follows commits, since tags stopped at {tagged.commit.name} on {tag_date.date()}."
        )
        return [newest]
    return [tagged] if tagged.commit.tree == newest.commit.tree else [tagged, newest]
