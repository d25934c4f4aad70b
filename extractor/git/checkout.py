"""Reading a user's checkout, with its uncommitted files, for `tagledger check`."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...shared.errors import OperationError, UsageError
from ..trees import SYMLINK
from .mirror import RAW_DIFF_OPTIONS, TAG_PREFIX, Mirror
from .remote import Remote
from .runner import GitError, GitProcesses, LocalGit

_STAGING_CONFIG = {
    # Either of these two features would write beside the user's index.
    "core.splitIndex": "false",
    "core.untrackedCache": "false",
    # Mixed line endings must not make `add` fail.
    "core.safecrlf": "false",
    # The objects are temporary, so speed matters more than size.
    "core.looseCompression": "1",
}


class Checkout:
    """A local repository that someone works in. This class never writes to its index or its objects.

    `folder` can lie anywhere inside the repository.
    """

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}. Name a checkout of the source with --repo.")
        options = ["--is-inside-work-tree", "--is-shallow-repository", "--show-object-format"]
        options += ["--path-format=absolute", "--git-path", "objects", "--git-path", "index", "--show-cdup"]
        try:
            answers = os.fsdecode(LocalGit(folder).run("rev-parse", *options)).split("\n")
        except GitError as error:
            raise UsageError(
                f"Can't read {folder.absolute()}: {error}. Name a checkout of the source with --repo."
            ) from None
        # git prints a line for each question, in order. The last is the way up to the top folder.
        self._has_working_tree = answers[0] == "true"
        self.is_shallow = answers[1] == "true"
        self.hash_algorithm = answers[2]
        self.objects_folder, self._index_file = map(Path, answers[3:5])
        # This is the top folder of the working tree, or the given folder if there is no working tree.
        self.top = (folder / answers[5] if self._has_working_tree else folder).resolve()
        self._git = LocalGit(self.top)

    def _try_git(self, *arguments: str) -> str | None:
        """Run a git command and return its output, or None if the command fails."""
        with suppress(GitError):
            return os.fsdecode(self._git.run(*arguments)).rstrip("\n")
        return None

    def is_same_repository(self, remote: Remote) -> bool:
        """Return whether the remote is this checkout, or the main repository that this work tree is from."""
        return remote.folder in (self.top, self.objects_folder.parent, self.objects_folder.parent.parent)

    def find_commit(self, ref: str) -> str | None:
        """Return the id of the commit that a branch, tag or other git revision names, or None."""
        return self._try_git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def require_commit(self, ref: str, option: str) -> str:
        """Return the id of the commit that `ref` names, or raise an error that names the command's option."""
        if commit_id := self.find_commit(ref):
            return commit_id
        advice = "The checkout is shallow, so fetch it first" if self.is_shallow else "Check the name"
        raise UsageError(f"{option} `{ref}` is no commit, branch or tag of {self.top}. {advice}.")

    def is_tag(self, ref: str) -> bool:
        return self._try_git("show-ref", "--verify", TAG_PREFIX + ref) is not None

    def origin_url(self) -> str | None:
        """Return the URL or the absolute path of the remote `origin`, or None if there is no such remote."""
        url = self._try_git("config", "--get", "remote.origin.url")
        return url if not url or ":" in url else str(self.top / url)

    def stage_all(self, index_file: Path, objects_folder: Path) -> None:
        """Do as `git add --all` would, but write the index and the new objects to the given paths."""
        if not self._has_working_tree:
            raise UsageError(
                f"{self.top} has no working tree. Name a checkout with --repo, or a revision with --ref."
            )
        with suppress(FileNotFoundError):
            # The copy keeps the index's modification time, from which git knows which files it must read.
            shutil.copy2(self._index_file, index_file)
        environment = {"GIT_INDEX_FILE": str(index_file), "GIT_OBJECT_DIRECTORY": str(objects_folder)}
        # git touches each pack in which it finds an object, so it is shown the user's objects only for a
        # sparse checkout, which needs them.
        if self._index_file.with_name("info").joinpath("sparse-checkout").exists():
            environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(self.objects_folder)
        git = LocalGit(self.top, environment)
        config = _STAGING_CONFIG | {"lfs.storage": str(objects_folder / "lfs")}
        try:
            # The index is refreshed first, or `add` would store a copy of every unchanged file that was
            # checked out in the same second in which the index was written.
            git.run("update-index", "-q", "--unmerged", "--refresh", "--force-write-index", config=config)
            git.run("add", "--all", "--sparse", config=config)
        except GitError as error:
            raise OperationError(
                f"Can't read the working tree {self.top}: {error}. Mend that, or list the path in .gitignore."
            ) from None


class CheckoutMirror(Mirror):
    """A temporary repository in which a checkout's trees can be compared with those of its source.

    The repository lies in the folder `scratch` and has no objects of its own. Through git's alternates it
    reads the checkout's objects, the staged working tree and, after `attach_upstream`, the source's mirror.
    """

    def __init__(self, scratch: Path, checkout: Checkout, remote: Remote) -> None:
        super().__init__(scratch, "checkout", remote, GitProcesses(), partial=False)
        self._checkout = checkout
        self._staged_objects = scratch / "objects"
        self._local_objects = [self._staged_objects, checkout.objects_folder]
        # As in git, an id of all zeros stands for what isn't committed.
        self._working_tree_id = "0" * hashlib.new(checkout.hash_algorithm).digest_size * 2
        self._upstream: Mirror | None = None
        self._staged_objects.mkdir()
        self._create(checkout.hash_algorithm)
        self._set_alternates(self._local_objects)

    def attach_upstream(self, upstream: Mirror) -> None:
        """Make the objects in the source's own mirror readable too, and fetch missing blobs through it."""
        self._upstream = upstream
        self._set_alternates([*self._local_objects, upstream.folder / "objects"])

    def stage_working_tree(self) -> str:
        """Take a snapshot of the working tree, and return a pseudo tree id for the snapshot.

        The id is valid only as the last of the trees in a call of `diff_trees`. The snapshot stays a git
        index, since writing real trees would take a file for each folder.
        """
        self._checkout.stage_all(self.folder / "index", self._staged_objects)
        return self._working_tree_id

    def _run_diff(self, pairs: list[tuple[str, str]], pathspecs: list[str]) -> bytes:
        """Diff the pairs as `Mirror` does, but use the index if the last tree is the working tree."""
        old, new = pairs[-1]
        if new != self._working_tree_id:
            return super()._run_diff(pairs, pathspecs)
        earlier = super()._run_diff(pairs[:-1], pathspecs) if len(pairs) > 1 else b""
        last = self.git.run("diff-index", "--cached", *RAW_DIFF_OPTIONS, old, "--", *pathspecs)
        return b"".join([earlier, f"{old} {new}\n".encode(), last])

    def fetch(self, ids: Sequence[str]) -> dict[str, int]:
        """Return the size of each blob, after the source's mirror has fetched the blobs that are missing."""
        if self._upstream is None:
            return super().fetch(ids)
        sizes = self._blob_sizes(ids)
        return sizes | self._upstream.fetch([blob_id for blob_id in ids if blob_id not in sizes])

    def wipe(self) -> None:
        """Delete the source's mirror, which is the only cache that could be damaged."""
        if self._upstream:
            self._upstream.wipe()

    def read_file(self, tree: str, path: Path) -> bytes | None:
        """Return the content of a file in a tree, or None if the tree has no regular file at that path."""
        name = os.fsdecode(path)
        blob_id = self.diff_trees([tree], [name])[0].get(name)
        if blob_id is None or blob_id == SYMLINK:
            return None
        self.fetch([blob_id])
        with self.open_blob_reader() as reader:
            (content,) = reader.read([blob_id])
        return content
