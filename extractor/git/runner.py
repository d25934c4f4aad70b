"""The one place that runs git: no prompts, no hooks, a deadline, and no secret in an error."""

import math
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from ...shared.errors import OperationError
from ...shared.processes import lifeline, widen_pipe
from ..trees import TreeError
from .remote import Remote

_SETTINGS = [
    ("core.hooksPath", os.devnull),
    ("core.fsmonitor", "false"),
    ("gc.autoDetach", "false"),
    ("maintenance.autoDetach", "false"),
    ("fetch.recurseSubmodules", "false"),
    # By default git maps whole packs, and what it has read of them counts as a pod's memory.
    ("core.packedGitWindowSize", "16m"),
    ("core.packedGitLimit", "64m"),
    # So that even a small fetch goes into a pack file, whose growth shows that it is flowing.
    ("fetch.unpackLimit", "1"),
]
# git sets these for its own hooks, and they would point it away from the cache.
_NOT_INHERITED = re.compile(
    r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH"
    r"|NAMESPACE|PREFIX|SHALLOW_FILE|GRAFT_FILE|\w+_PATHSPECS)"
)
# For each release line that got it late, the first with GIT_NO_LAZY_FETCH.
_NO_LAZY_FETCH_SINCE = {(2, 39): 4, (2, 40): 2, (2, 41): 1, (2, 42): 2, (2, 43): 4, (2, 44): 1}
_DISK_FULL = re.compile(r"(?m)^(?!remote: ).*(No space left on device|Disk quota exceeded|Out of diskspace)")
# Requests sent ahead must fit a pipe's buffer, or git and we would wait for each other.
_REQUESTS_AHEAD = 200


class GitError(TreeError):
    pass


class SilentRemoteError(GitError):
    pass


class FullDiskError(GitError):
    pass


@cache
def _gitpython() -> Any:
    try:
        import git
    except ImportError:
        raise OperationError("git can't be run. Install it and put it on PATH.") from None
    return git.Git()


def can_be_partial() -> bool:
    """Whether git can be told not to fetch missing objects. With a shallow remote, that never ends."""
    major, minor, patch = (*_gitpython().version_info, 0, 0)[:3]
    return (major, minor) >= (2, 45) or patch >= _NO_LAZY_FETCH_SINCE.get((major, minor), math.inf)


class Processes:
    """A source's git processes, so that an interrupted run needn't wait for another thread's fetch."""

    def __init__(self) -> None:
        self.running: set[subprocess.Popen[bytes]] = set()
        self.stopped = False

    def stop(self) -> None:
        self.stopped = True
        for process in list(self.running):
            _kill(process)

    def check(self) -> None:
        if self.stopped:
            raise OperationError("The run was stopped.")


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


class Git:
    def __init__(self, folder: Path, remote: Remote, processes: Processes) -> None:
        self._place = [f"--git-dir={folder}"]
        self._processes = processes
        self._folder = folder
        self._remote = remote

    def at(self, folder: Path) -> "Git":
        return Git(folder, self._remote, self._processes)

    def run(self, *arguments: str, lines: Sequence[str] = ()) -> bytes:
        """Run a command that needs no remote."""
        with _input_file(lines) as stdin, self._process(arguments, [], stdin) as process:
            output, errors = process.communicate()
        return self._outcome(process, arguments, output, errors)

    def run_remote(
        self, *arguments: str, lines: Sequence[str] = (), partial: bool = False, negotiate: bool = True
    ) -> bytes:
        """Run a command that may name the remote `tagledger`. Its URL never reaches a file."""
        config = [("remote.tagledger.url", self._remote.url), *self._remote.git_config]
        if partial:
            config += [
                ("remote.tagledger.promisor", "true"),
                ("remote.tagledger.partialCloneFilter", "blob:none"),
            ]
        if not negotiate:
            config.append(("fetch.negotiationAlgorithm", "noop"))
        with (
            _input_file(lines) as stdin,
            tempfile.NamedTemporaryFile() as packets,
            self._process(arguments, config, stdin, packets.name) as process,
            # Only a remote can keep git waiting after we are gone.
            nullcontext() if self._remote.folder else lifeline(process.pid),
        ):
            output, errors = self._while_it_flows(process, packets.name)
        return self._outcome(process, arguments, output, errors)

    def _while_it_flows(self, process: "subprocess.Popen[bytes]", packets: str) -> tuple[bytes, bytes]:
        """git is silent during one large blob, so what has arrived counts as well as what it says."""
        before: object = None
        while True:
            try:
                return process.communicate(timeout=self._remote.timeout)
            except subprocess.TimeoutExpired as waiting:
                sizes = [len(waiting.stdout or b""), len(waiting.stderr or b"")]
                for path in (
                    packets,
                    *self._folder.glob("objects/*/*tmp*"),
                    *self._folder.glob("objects/*/*.temp"),
                ):
                    with suppress(OSError):
                        sizes.append(os.path.getsize(path))
                if sizes == before or not any(sizes):
                    raise SilentRemoteError(f"no answer for {self._remote.timeout:g} s") from None
                before = sizes

    def _outcome(
        self, process: "subprocess.Popen[bytes]", arguments: Sequence[str], output: bytes, errors: bytes
    ) -> bytes:
        if not process.returncode:
            return output
        if full := _DISK_FULL.search(errors.decode(errors="replace").replace("\r", "\n")):
            raise FullDiskError(full[1])
        raise GitError(self._complaint(errors) or f"git {arguments[0]} ended with code {process.returncode}")

    def _complaint(self, errors: bytes) -> str:
        lines = [
            line.strip()
            for line in re.split(r"[\r\n]", self._remote.redacted(errors.decode(errors="replace")))
        ]
        telling = [line for line in lines if re.match(r"fatal: |error: |ssh: |.*(denied|failed)", line)]
        first = next(iter(telling or filter(None, lines)), "")
        return re.sub(r"^(fatal|error): ", "", first).rstrip(".")[:400]

    @contextmanager
    def _process(
        self, arguments: Sequence[str], config: list[tuple[str, str]], stdin: Any, trace: str = ""
    ) -> Generator["subprocess.Popen[bytes]"]:
        inherited = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        environment = {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_ASKPASS": "",
            "SSH_ASKPASS": "",
            "SSH_ASKPASS_REQUIRE": "never",
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_CONFIG_COUNT": str(inherited + len(_SETTINGS) + len(config)),
            **self._remote.environment,
            **({"GIT_TRACE_PACKET": trace} if trace else {}),
        }
        for number, (key, value) in enumerate([*_SETTINGS, *config], inherited):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        runner = _gitpython()
        command = [runner.GIT_PYTHON_GIT_EXECUTABLE, *self._place, "--literal-pathspecs", *arguments]
        if inherited_names := [*filter(_NOT_INHERITED.fullmatch, os.environ.keys() - environment.keys())]:
            command = ["env", *(f"-u{name}" for name in inherited_names), *command]
        # In a session of its own, git can be killed with its helpers, and ssh has no terminal to ask on.
        handle = runner.execute(
            command, as_process=True, istream=stdin, env=environment, start_new_session=True
        )
        process: subprocess.Popen[bytes] = handle.proc
        self._processes.running.add(process)
        try:
            self._processes.check()
            yield process
        finally:
            _kill(process)
            process.wait()
            self._processes.running.discard(process)
            self._processes.check()

    @contextmanager
    def objects(self) -> Generator["Objects"]:
        with self._process(["cat-file", "--batch"], [], subprocess.PIPE) as process:
            yield Objects(process)


class LocalGit(Git):
    """git as the user runs it in that folder: with the repository's settings, if git trusts its owner."""

    def __init__(self, folder: Path, variables: dict[str, str] | None = None) -> None:
        super().__init__(folder, Remote(str(folder), math.inf, environment=variables or {}), Processes())
        self._place = ["-C", str(folder)]


class Objects:
    """Streams objects from one `git cat-file` process."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout
        widen_pipe(self._answers.fileno())

    def read(self, ids: Sequence[str]) -> Iterator[bytes]:
        return map(itemgetter(1), self.typed(ids))

    def typed(self, object_ids: Sequence[str]) -> Iterator[tuple[bytes, bytes]]:
        """The type and content of each object. The iterator must be used up before the next call."""
        for start in range(0, len(object_ids), _REQUESTS_AHEAD):
            batch = object_ids[start : start + _REQUESTS_AHEAD]
            with suppress(BrokenPipeError):  # The missing answer reports it.
                self._requests.write("\n".join([*batch, ""]).encode())
                self._requests.flush()
            for object_id in batch:
                header = self._answers.readline().split()
                content = self._answers.read(int(header[2])) if len(header) == 3 else None
                if content is None or self._answers.read(1) != b"\n":
                    raise GitError(f"object {object_id[:12]} is missing or damaged")
                yield header[1], content


@contextmanager
def _input_file(lines: Sequence[str]) -> Generator[Any]:
    """Input comes from a file, since `communicate` can't resume writing it after a timeout."""
    if not lines:
        yield None
        return
    with tempfile.TemporaryFile() as file:
        file.write("\n".join([*lines, ""]).encode())
        file.seek(0)
        yield file
