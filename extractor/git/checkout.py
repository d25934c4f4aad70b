"""A repository that someone works in. It is only read: its index and objects are never written."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ...shared.errors import OperationError, UsageError
from .mirror import TAGS
from .remote import Remote
from .runner import GitError, LocalGit

_ONLY_READING = {
    # Both would write beside the user's index.
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    "core.safecrlf": "false",
    "core.looseCompression": "1",
}


class Checkout:
    def __init__(self, folder: Path) -> None:
        """`folder` can lie anywhere inside the repository."""
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}. Name a checkout of the source with --repo.")
        self._git = LocalGit(folder)
        asked = ["--is-inside-work-tree", "--is-shallow-repository", "--show-object-format"]
        asked += ["--path-format=absolute", "--git-path", "objects", "--git-path", "index", "--show-cdup"]
        try:
            answers = os.fsdecode(self._git.run("rev-parse", *asked)).split("\n")
        except GitError as error:
            raise UsageError(
                f"Can't read {folder.absolute()}: {error}. Name a checkout of the source with --repo."
            ) from None
        self.has_files, self.is_shallow = (answer == "true" for answer in answers[:2])
        self.algorithm = answers[2]
        self.objects, self._index = map(Path, answers[3:5])
        self.top = (folder / answers[5] if self.has_files else folder).resolve()
        self._git = LocalGit(self.top)

    def _answer(self, *arguments: str) -> str | None:
        with suppress(GitError):
            return os.fsdecode(self._git.run(*arguments)).rstrip("\n")
        return None

    def is_at(self, remote: Remote) -> bool:
        """Whether the source is this repository, or another of its work trees."""
        return remote.folder in (self.top, self.objects.parent, self.objects.parent.parent)

    def find(self, ref: str) -> str | None:
        """The commit's id."""
        return self._answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def resolve(self, ref: str, option: str) -> str:
        if commit := self.find(ref):
            return commit
        advice = "The checkout is shallow, so fetch it first" if self.is_shallow else "Check the name"
        raise UsageError(f"{option} `{ref}` is no commit, branch or tag of {self.top}. {advice}.")

    def is_tag(self, ref: str) -> bool:
        return self._answer("show-ref", "--verify", TAGS + ref) is not None

    def origin(self) -> str | None:
        """The URL that it was cloned from."""
        url = self._answer("config", "--get", "remote.origin.url")
        return url if not url or ":" in url else str(self.top / url)

    def stage(self, index: Path, objects: Path) -> None:
        """Do as `git add --all` would, but to another index, and with another folder for new objects."""
        if not self.has_files:
            raise UsageError(
                f"{self.top} has no working tree. Name a checkout with --repo, or a revision with --ref."
            )
        with suppress(FileNotFoundError):
            # With its time, by which git knows which files it must look into.
            shutil.copy2(self._index, index)
        variables = {"GIT_INDEX_FILE": index, "GIT_OBJECT_DIRECTORY": objects}
        # git touches each pack in which it finds an object, so it sees the user's only where it must.
        if self._index.with_name("info").joinpath("sparse-checkout").exists():
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = self.objects
        git = LocalGit(self.top, {name: str(path) for name, path in variables.items()})
        settings = _ONLY_READING | {"lfs.storage": str(objects / "lfs")}
        options = [word for setting in settings.items() for word in ("-c", "=".join(setting))]
        try:
            # `add` alone would store every file that was checked out in the same second as the index.
            git.run(*options, "update-index", "-q", "--unmerged", "--refresh", "--force-write-index")
            git.run(*options, "add", "--all", "--sparse")
        except GitError as error:
            raise OperationError(
                f"Can't read the working tree {self.top}: {error}. Mend that, or list the path in .gitignore."
            ) from None
