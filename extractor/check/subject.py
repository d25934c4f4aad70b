"""What a check is about: which source, in which checkout, and where that source's revisions come from."""

from contextlib import suppress
from pathlib import Path

from ...shared.errors import TagledgerError, UsageError
from ...shared.text import a_few, timestamp, without_credentials
from ..config.schema import Config
from ..git.checkout import Checkout
from ..git.joined import Joined
from ..git.remote import Remote
from ..git.revisions import NoRevisionsError
from ..run.source import SourceJob
from ..run.sources import Sources
from ..trees import Commit
from .routes import Candidate

DEFAULT_TAG = "unreleased"
_WITH_BASE = " With --base REF, a check needs only the checkout."


def chosen_source(sources: Sources, repo: Path | None) -> SourceJob:
    if len(jobs := sources.chosen) == 1:
        return jobs[0]
    if not jobs:
        raise UsageError(
            f"No collection reads the source `{sources.options.sources[0]}`. Name it in a `from`."
        )
    with suppress(UsageError):
        checkout = Checkout(repo or Path())
        if len(here := [job for job in jobs if checkout.is_at(remote_of(job))]) == 1:
            return here[0]
    names = a_few([job.name for job in jobs], 20)
    raise UsageError(f"The config has several sources ({names}). Choose the one to check with --source.")


def remote_of(job: SourceJob) -> Remote:
    """A laptop may lack the source's token, which matters only once the source is asked."""
    with suppress(UsageError):
        return job.mirror.remote
    return Remote("", job.config.timeout, without_credentials(job.config.url))


def source_failure(source: str, error: TagledgerError, advice: str = "") -> TagledgerError:
    error.args = (f"Source {source} failed. {error}{advice}",)
    return error


class Subject:
    def __init__(self, job: SourceJob, repo: Path | None, scratch: Path) -> None:
        self.job = job
        remote = remote_of(job)
        self._is_guessed = not (repo or remote.folder)
        self.checkout = Checkout(repo or remote.folder or Path())
        self.trees = Joined(scratch, self.checkout, remote)

    def candidate(self, ref: str | None, tag: str | None) -> Candidate:
        if tag is not None and self.job.config.follow != "tags":
            raise UsageError(f"{self.job.name} has `follow: {self.job.config.follow}`. Leave out --tag.")
        if ref is None:
            tree = self.trees.snapshot()
            commit = Commit(tree, tree, tree, timestamp(), "")
        else:
            (commit,) = self.trees.commits([self.checkout.resolve(ref, "--ref")])
        if self.job.config.follow == "tags":
            commit = commit._replace(name=tag or DEFAULT_TAG)
        if self._is_guessed:
            self._require_data(commit)
        return Candidate(commit, bool(tag))

    def _require_data(self, commit: Commit) -> None:
        """The current folder may be the config's repository, where all the data would seem to be gone."""
        globs = [mapper.files for mapper in self.job.mappers if not mapper.config.builtin]
        (paths,) = self.trees.differences([commit.tree]) if globs else [()]
        if globs and not any(files.matches(path) for path in paths for files in globs):
            raise UsageError(
                f"{self.checkout.top} has no file that the config reads from {self.job.name}. Name a "
                "checkout of that source with --repo, or preview an edit to the config with --config-only."
            )

    def base(self, ref: str) -> Commit | None:
        """None before the first commit, where a pre-commit hook runs too."""
        if ref == "HEAD" and not self.checkout.find(ref):
            return None
        (commit,) = self.trees.commits([self.checkout.resolve(ref, "--base")])
        is_tag = self.job.config.follow == "tags" and self.checkout.is_tag(ref)
        return commit._replace(name=ref) if is_tag else commit

    def upstream(self, config: Config, cache: Path, notes: list[str]) -> SourceJob | None:
        """The job that knows the source's revisions, having looked. None if there are none yet."""
        job, checkout = self.job, self.checkout
        is_cut = checkout.is_shallow and checkout.is_at(self.trees.remote)
        if is_cut and (url := checkout.origin()):
            moved = config.model_copy(
                update={"sources": {job.name: job.config.model_copy(update={"url": url})}}
            )
            try:
                (origin := SourceJob(job.name, moved, job.mappers, job.handler, cache)).look()
                return origin
            except NoRevisionsError:
                return None
            except TagledgerError as error:
                if job.config.follow != "tags":  # Its own head would be compared with itself.
                    raise source_failure(job.name, error, _WITH_BASE) from None
                notes.append(f"The checkout is shallow, and only its own tags were used. {error}")
        try:
            job.look()
        except NoRevisionsError:
            if is_cut:
                raise UsageError(
                    f"{checkout.top} is shallow and has no tags, and its origin can't be read. Run "
                    "`git fetch --depth=1 --tags`, or name what to compare with in --base."
                ) from None
            return None
        except TagledgerError as error:
            raise source_failure(job.name, error, _WITH_BASE) from None
        return job
