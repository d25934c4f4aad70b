"""git, file locks and child processes, where they don't behave as on a quiet day."""

import errno
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support import tools
from support.logs import publish
from support.project import finish, items
from support.web import git_behind, serving
from tagledger.shared import OperationError, read_entities
from tagledger.shared.format.model import Header, Trailer
from tagledger.shared.log.chain import Log
from tagledger.shared.log.draft import Draft

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_what_git_sets_for_its_own_hooks_does_not_reach_the_cache(project, repo):
    repo.commit({"a.json": items("a")}, "v1")
    names = ("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "OBJECT_DIRECTORY", "NAMESPACE")
    environment = {f"GIT_{name}": str(project.path / "elsewhere") for name in names} | {
        "GIT_GLOB_PATHSPECS": "1"
    }
    project.configure({"url": f"file://{repo}"}).run("extract", env=environment)
    assert list(project.entities()) == ["a"]


@pytest.mark.parametrize("variable", ["GIT_ASKPASS", "SSH_ASKPASS"])
def test_git_never_asks_for_a_password(project, repo, variable):
    (ask := project.path / "ask").write_text(f"#!/bin/sh\ntouch {project.path}/asked\n")
    ask.chmod(0o755)
    respond, refused = git_behind("token", project.path), []
    with serving(lambda request, body: refused.append(request.path) or respond(request, body)) as host:
        project.configure({"url": f"http://{host}/data.git"}).run(
            "extract", env={variable: str(ask)}, expect=1
        )
    assert refused and not (project.path / "asked").exists()


TRICKLE = """import os, select, subprocess, sys
server = subprocess.Popen(["sh", "-c", "git " + sys.argv[-1].removeprefix("git-")], stdout=subprocess.PIPE)
while block := os.read(server.stdout.fileno(), 16_384):
    os.write(1, block)
    select.select([], [], [], len(block) / 500_000)
"""


def test_a_slow_fetch_that_is_flowing_does_not_time_out(project, repo):
    """The stand-in for ssh is a line of 500 kB a second, over which one blob takes six seconds."""
    repo.commit({"a.json": items("a"), "video.bin": os.urandom(3_000_000)}, "v1")
    project.module("trickle", TRICKLE).module("hooks", "def handle(revision, run): ...")
    # With a handler, every blob comes in the first fetch.
    project.configure({"url": f"git@localhost:{repo}", "timeout": 2, "handler": "hooks:handle"})
    project.run(
        "extract", env={"GIT_SSH_COMMAND": f"{sys.executable} trickle.py", "GIT_SSH_VARIANT": "simple"}
    )
    assert list(project.entities()) == ["a"]


@linux_only
def test_a_full_cache_disk_is_called_that(project, repo):
    repo.commit({"a.json": items("a"), "video.bin": os.urandom(2_000_000)}, "v1")
    project.cache.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "cache", project.cache], capture_output=True
    ).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        message = project.configure({"url": f"file://{repo}"}).run("extract", expect=1).err
    finally:
        subprocess.run(["umount", project.cache], check=True)
    assert ("Can't use the cache" in message, "`url`" in message) == (True, False)


def old_git(version):
    prefix = tools.TOOLS / f"git-{version}"
    if not (prefix / "installed").exists():
        subprocess.run([sys.executable, tools.__file__, f"git =={version}", prefix], check=False)
    return prefix / "bin/git"


@pytest.mark.gits
@pytest.mark.parametrize("version", ["2.34.1", "2.43.0", "2.44.0"])
@pytest.mark.parametrize("shallow", [True, False])
def test_older_releases_of_git(project, repo, version, shallow):
    repo.commit({"a.json": items("a")}, "v1").commit({"a.json": items("b")}, "v2")
    remote = project.path / "remote.git"
    subprocess.run(
        ["git", "clone", "-q", "--bare", *["--depth=1"] * shallow, f"file://{repo}", remote], check=True
    )
    subprocess.run(["git", "-C", remote, "config", "uploadpack.allowFilter", "true"], check=True)
    # In front of the old git stands a counter, so that one which calls itself is stopped.
    (counter := project.path / "bin/git").parent.mkdir()
    counter.write_text(
        f'#!/bin/sh\necho >> {project.path}/calls\n[ "$(wc -l < {project.path}/calls)" -lt 100 ] || exit 1\n'
        f'GIT_EXEC_PATH={counter.parent} exec {old_git(version)} "$@"\n'
    )
    counter.chmod(0o755)
    environment = {"PATH": f"{counter.parent}:{os.environ['PATH']}"}
    for follow in ("tags", "commits"):
        project.configure({"url": f"file://{remote}", "follow": follow, "timeout": 10}).run(
            "extract", env=environment
        )
        assert list(project.entities()) == ["b"]
    assert len((project.path / "calls").read_text()) < 100


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def no_locks(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", refuse)


def test_a_volume_without_locks_never_locks_itself(project, repo, no_locks):
    repo.commit({"a.json": items("a")}, "v1")
    project.changelogs.mkdir()
    (project.changelogs / ".lock").write_text("7\nthe-pod-that-was-killed\n")
    assert project.configure().extract().total("insert") == 1


def test_with_neither_locks_nor_links_the_log_still_cannot_fork(tmp_path, monkeypatch, no_locks):
    def no_links(*_):
        raise OSError(errno.EPERM, "no hard links here")

    monkeypatch.setattr(os, "link", no_links)
    first, second = (Draft(tmp_path, Header(1, name, 1, "2027-01-01T00:00:00Z", None, {})) for name in "ab")
    rename = Path.rename

    def overtaken(path, target):
        """The second has found the name free, and the first publishes before it goes on."""
        monkeypatch.setattr(Path, "rename", rename)
        first.publish(Trailer({}, 0))
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", overtaken)
    with pytest.raises(OperationError, match="Another run published"):
        second.publish(Trailer({}, 0))
    second.discard()
    assert (Log(tmp_path).head.header.log, os.listdir(tmp_path)) == ("a", ["00000001.yaml"])


def test_a_claim_that_a_killed_run_left_is_finished_by_the_next(tmp_path):
    publish(tmp_path, {"a": {}})
    (tmp_path / ".00000001.yaml.claim/taken").mkdir(parents=True)
    (tmp_path / "00000001.yaml").rename(tmp_path / ".00000001.yaml.claim/file")
    assert list(read_entities(publish(tmp_path, {"b": {}}), "items")) == ["a", "b"]


STUCK = """import ctypes, os, subprocess
def parse(*_):
    helper = subprocess.Popen(["sleep", "600"])
    os.write(2, b"stuck %d %d\\n" % (os.getpid(), helper.pid))  # At one go, since two workers do it.
    ctypes.PyDLL(None).sleep(600)  # In C, with the GIL held.
"""


def ends(handles):
    """Blocks until these processes have ended."""
    try:
        return all(select.select([handle], [], [], 60)[0] for handle in handles)
    finally:
        for handle in handles:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, signal.SIGKILL)


@linux_only
@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_worker_that_is_stuck_in_a_hook_goes_with_the_run(project, repo, number, code):
    repo.commit({f"{n}.json": f"[{n}]{' ' * 4_000_000}" for n in range(8)}, "v1")
    process = project.module("stuck", STUCK).configure(parse="stuck:parse").start("extract", "--workers", "2")
    lines = (line.split() for line in iter(process.stderr.readline, "") if line.startswith("stuck"))
    handles = [os.pidfd_open(int(pid)) for _ in range(2) for pid in next(lines)[1:]]
    process.send_signal(number)
    assert ends(handles)
    finish(process, code)


@linux_only
@pytest.mark.parametrize("command", [["extract"], ["schedule", "extract", "--every", "1h"]])
def test_a_fetch_does_not_outlive_a_killed_run(project, command):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.configure({"url": f"http://127.0.0.1:{silent.getsockname()[1]}/x", "timeout": 600})
        process = project.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        connection, _ = silent.accept()
        with connection:
            connection.settimeout(60)
            process.kill()
            process.wait()
            received = b"".join(iter(lambda: connection.recv(4096), b""))
    assert received == b"" or received.startswith(b"GET /x/info/refs")
