"""Which revisions to follow, and the files of the newest of them."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from ...shared.errors import UsageError
from ...shared.format.model import Follow
from ..config.load import one_off_config, source_name
from ..git.tags import SeveralFamiliesError
from ..run.source import SourceJob
from ..trees import LINK, TreeError

# Tags have stopped when the newest commit is this much younger than the newest tag.
TAGS_STOPPED_AFTER = timedelta(days=365)


class Snapshot:
    def __init__(self, repository: str, follow: Follow, cache: Path) -> None:
        # Only the newest commit is wanted, so the others aren't listed.
        config = one_off_config(repository, None, {"follow": "tags" if follow == "tags" else "head"}, {})
        job = SourceJob(source_name(repository), config, [], None, cache)
        job.look()
        self.follow: Follow = follow
        self.source = job.name
        self.url = job.mirror.remote.shown
        self.commit = job.fetching(lambda: job.route(None, {}, set)).newest
        self._mirror, self._failure = job.mirror, job.failure
        self._sizes: dict[str, int] = {}

    @cached_property
    def blobs(self) -> dict[str, str]:
        tree = self._mirror.differences([self.commit.tree])[0]
        return {path: blob for path, blob in tree.items() if blob and blob != LINK}

    def sizes(self, paths: Sequence[str]) -> dict[str, int]:
        """It fetches those that the cache lacks, in one request."""
        try:
            self._sizes |= self._mirror.fetch([*{self.blobs[path] for path in paths}.difference(self._sizes)])
        except TreeError as error:
            raise self._failure(error) from None
        return {path: self._sizes[self.blobs[path]] for path in paths}

    def read(self, paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        if paths:
            self.sizes(paths)
            with self._mirror.contents() as objects:
                yield from zip(paths, objects.read([self.blobs[path] for path in paths]), strict=True)


def snapshots(repository: str, cache: Path, notes: list[str]) -> list[Snapshot]:
    """Those worth following, the best first."""
    try:
        tagged = Snapshot(repository, "tags", cache)
    except UsageError as error:
        if isinstance(error, SeveralFamiliesError):
            notes.append(f"The config follows commits. {error}")
        return [Snapshot(repository, "commits", cache)]
    try:
        newest = Snapshot(repository, "commits", cache)
    except UsageError:  # It has no default branch.
        return [tagged]
    tag_date, commit_date = (datetime.fromisoformat(each.commit.date) for each in (tagged, newest))
    if commit_date - tag_date > TAGS_STOPPED_AFTER:
        notes.append(
            f"The config follows commits, since tags stopped at {tagged.commit.name} on {tag_date.date()}."
        )
        return [newest]
    return [tagged] if tagged.commit.tree == newest.commit.tree else [tagged, newest]
