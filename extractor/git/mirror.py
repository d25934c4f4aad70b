"""A source's bare cache, and the plumbing that reads revisions and tree differences from it."""

import hashlib
import os
import re
import shutil
from collections.abc import Generator, Iterable, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from ...shared.errors import OperationError
from ...shared.log.locks import file_lock
from ...shared.text import timestamp
from ..trees import LINK, Commit, Contents, Files
from .history import History
from .remote import Remote
from .runner import FullDiskError, Git, GitError, Processes, SilentRemoteError, can_be_partial

TAGS = "refs/tags/"
HEADS = "refs/heads/"
RAW = ("-r", "-z", "--raw", "--no-renames")

Refs = dict[str, str]

_DIFFERENCE = re.compile(rb":\d+ (\d+) \w+ (\w+) \w\0([^\0]*)\0|\w+ \w+\n")
_SIGNED_AT = re.compile(rb"(?m)^(?:committer|tagger) .*> (\d+)")
_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--stdin")


class Mirror:
    def __init__(
        self, cache: Path, name: str, remote: Remote, processes: Processes, *, partial: bool
    ) -> None:
        self.remote = remote
        self._partial = partial and not remote.folder and not remote.url.startswith("/") and can_be_partial()
        key = hashlib.sha256(repr((remote.shown, self._partial)).encode()).hexdigest()[:16]
        self.folder = cache / "git" / f"{name}-{key}.git"
        self.git = Git(self.folder, remote, processes)
        self._refspecs: list[str] = []

    def list_refs(self, *, tags: bool, heads: bool) -> Refs:
        patterns = ([f"{TAGS}*"] if tags else []) + (["HEAD", f"{HEADS}*"] if heads else [])
        # With a flag, the server itself leaves out the other refs.
        flags = [] if heads else ["--tags"]
        output = self.git.at(Path(os.devnull)).run_remote("ls-remote", *flags, "tagledger", *patterns)
        pairs = (line.split("\t") for line in output.decode(errors="backslashreplace").split("\n") if line)
        return {name: object_id for object_id, name in pairs}

    @contextmanager
    def locked(self) -> Generator[None]:
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with file_lock(Path(f"{self.folder}.lock")):
                yield
        except OSError as error:
            raise self.unusable(error.strerror) from None

    def unusable(self, cause: object) -> OperationError:
        return OperationError(
            f"Can't use the cache {self.folder.parents[1]}: {cause}. "
            "Make room there, or name another with --cache."
        )

    def wipe(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def create(self, algorithm: str) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.git.run("init", "--bare", "--quiet", "--template=", f"--object-format={algorithm}")

    def update(self, refs: Refs) -> None:
        """Make the commits and trees behind these refs readable."""
        if not self.folder.exists():
            self.create("sha256" if len(next(iter(refs.values()))) == 64 else "sha1")
        if self.remote.folder:
            self._borrow(self.remote.folder)
            return
        # Tags are kept under their ids, since a file system may take `V1` and `v1` for one name.
        tags = {
            object_id
            for name, object_id in refs.items()
            if name.startswith(TAGS) and not name.endswith("^{}")
        }
        self._refspecs = [f"+{name}:refs/followed" for name in refs if not name.startswith(TAGS)]
        self._refspecs += [f"+{object_id}:refs/kept/{object_id}" for object_id in sorted(tags)]
        self.git.run_remote(*_FETCH, "tagledger", lines=self._refspecs, partial=self._partial)

    def _borrow(self, folder: Path) -> None:
        git_folder = folder / ".git" if (folder / ".git").exists() else folder
        found = self.git.at(git_folder).run("rev-parse", "--path-format=absolute", "--git-common-dir")
        common = Path(os.fsdecode(found.rstrip(b"\n")))
        self.borrow_objects([common / "objects"])
        (self.folder / "shallow").unlink(missing_ok=True)
        if (common / "shallow").exists():
            shutil.copyfile(common / "shallow", self.folder / "shallow")

    def borrow_objects(self, folders: Iterable[Path]) -> None:
        alternates = self.folder / "objects/info/alternates"
        wanted = b"".join(os.fsencode(folder) + b"\n" for folder in folders)
        if not alternates.exists() or alternates.read_bytes() != wanted:
            alternates.parent.mkdir(parents=True, exist_ok=True)
            alternates.write_bytes(wanted)

    def tagged_commits(self, refs: Refs, names: Iterable[str]) -> list[Commit]:
        """Tags on trees or blobs are left out. An annotated tag gives its own date and message."""
        tags = {
            name: (refs[TAGS + name], refs.get(f"{TAGS}{name}^{{}}", refs[TAGS + name])) for name in names
        }
        object_ids = list({object_id for pair in tags.values() for object_id in pair})
        with self.git.objects() as objects:
            found = dict(zip(object_ids, objects.typed(object_ids), strict=True))
        return [
            _commit(name, commit_id, found[commit_id][1], found[tag_id][1])
            for name, (tag_id, commit_id) in tags.items()
            if found[commit_id][0] == b"commit"
        ]

    def first_parents(self, tip: str, after: str | None) -> tuple[list[Commit], bool]:
        """The commits up to `tip`, oldest first, and whether they go on from `after`."""
        limits = [tip, *([f"^{after}"] if after else [])]
        listed = self.git.run("rev-list", "--first-parent", "--parents", "--ignore-missing", *limits, "--")
        chain = [line.split() for line in reversed(listed.decode().splitlines())]
        continues = chain[0][1:2] == [after] if chain else tip == after
        return self.commits([ids[0] for ids in chain]), continues

    def commits(self, commit_ids: list[str]) -> list[Commit]:
        with self.git.objects() as objects:
            contents = zip(commit_ids, objects.typed(commit_ids), strict=True)
            return [_commit(name, name, content, content) for name, (_, content) in contents]

    def history(self, tips: Sequence[str]) -> History:
        if len(set(tips)) < 2:
            return History(dict.fromkeys(tips, ()))
        listed = self.git.run("rev-list", "--topo-order", "--parents", "--stdin", "--", lines=tips)
        return History({ids[0]: ids[1:] for ids in map(str.split, listed.decode().splitlines())})

    def differences(
        self, trees: Sequence[str], folders: Iterable[str] = ("",), after: str | None = None
    ) -> list[Files]:
        if not trees:
            return []
        empty = hashlib.new("sha256" if len(trees[0]) == 64 else "sha1", b"tree 0\0").hexdigest()
        output = self._compare(
            [*pairwise([after or empty, *trees])], [] if "" in folders else sorted(folders)
        )
        differences: list[Files] = []
        for mode, object_id, path in _DIFFERENCE.findall(output):
            if mode:
                entry = object_id.decode() if mode.startswith(b"100") else LINK if mode == b"120000" else None
                differences[-1][path.decode(errors="backslashreplace")] = entry
            else:
                differences.append({})
        if len(differences) != len(trees):  # git skips a missing tree and still exits 0.
            raise GitError("a tree is missing or damaged")
        return differences

    def _compare(self, pairs: list[tuple[str, str]], limits: list[str]) -> bytes:
        """Each pair's ids on a line, and then what differs."""
        return self.git.run("diff-tree", "--stdin", *RAW, "--", *limits, lines=[*map(" ".join, pairs)])

    def contents(self) -> AbstractContextManager[Contents]:
        return self.git.objects()

    def fetch(self, ids: Sequence[str]) -> dict[str, int]:
        """Get the blobs that a partial cache lacks, in one request. Returns every blob's size."""
        sizes = self._sizes(ids)
        if self._partial and (missing := [name for name in ids if name not in sizes]):
            try:
                self.git.run_remote(*_FETCH, "tagledger", lines=missing, partial=True, negotiate=False)
            except (SilentRemoteError, FullDiskError):
                raise
            except GitError:  # Some servers filter, yet refuse requests for single objects.
                self.git.run_remote(*_FETCH, "--refetch", "--no-filter", "tagledger", lines=self._refspecs)
            sizes |= self._sizes(missing)
        if len(sizes) < len(ids):
            raise GitError("some files' contents are missing (is it a partial clone?)")
        return sizes

    def _sizes(self, ids: Sequence[str]) -> dict[str, int]:
        if not ids:
            return {}
        output = self.git.run("cat-file", "--batch-check=%(objectsize)", "--buffer", lines=ids)
        return {
            name: int(size) for name, size in zip(ids, output.splitlines(), strict=True) if size.isdigit()
        }


def _commit(name: str, commit_id: str, commit: bytes, annotation: bytes) -> Commit:
    headers, _, message = annotation.partition(b"\n\n")
    signed = _SIGNED_AT.search(headers) or _SIGNED_AT.search(commit)
    seconds = min(int(signed[1][:20]), 253402300799) if signed else 0
    text = re.split(r"(?m)^-----BEGIN [A-Z ]+-----$", message.decode(errors="replace"))[0].strip()
    tree = commit[len("tree ") : commit.index(b"\n")].decode()
    return Commit(name, commit_id, tree, timestamp(datetime.fromtimestamp(seconds, UTC)), text)
