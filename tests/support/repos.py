"""Real git repositories, built without a checkout."""

import json
import subprocess
from typing import NamedTuple

FIRST_SECOND = 1_700_000_000


class Entry(NamedTuple):
    """A tree entry with another mode than a regular file's."""

    mode: str
    content: str


class Repo:
    def __init__(self, path, *init_options):
        self.path = path
        self._clock = FIRST_SECOND
        self._branches = set()
        subprocess.run(
            ["git", "init", "-q", "--bare", "--template=", "-b", "main", *init_options, path], check=True
        )

    def __str__(self):
        return str(self.path)

    def git(self, *arguments, input=None):
        command = ["git", f"--git-dir={self.path}", *arguments]
        return subprocess.run(command, input=input, check=True, capture_output=True).stdout.decode().strip()

    def commit(self, files, tag=None, *, branch="main", parent=None):
        """Content is bytes, text, a JSON value, or None to delete. Each commit is a day after the last."""
        self._clock += 86_400
        script = [
            b"commit refs/heads/%s\ncommitter Test <test@example.com> %d +0000\ndata 4\nedit\n"
            % (branch.encode(), self._clock)
        ]
        if parent is None and branch in self._branches:
            parent = f"refs/heads/{branch}"
        if parent:
            script.append(b"from %s^0\n" % parent.encode())
        for path, content in files.items():
            script.append(_change(path if isinstance(path, bytes) else path.encode(), content))
        if tag:
            script.append(b"\nreset refs/tags/%s\nfrom refs/heads/%s\n" % (tag.encode(), branch.encode()))
        self.git("fast-import", "--quiet", "--force", input=b"".join(script))
        self._branches.add(branch)
        return self

    def tag(self, name, target="main", message=None):
        self.git("tag", "--force", *(["--annotate", "--message", message] if message else []), name, target)

    def untag(self, name):
        self.git("tag", "--delete", name)


def _change(path, content):
    if content is None:
        return b"D %s\n" % path
    mode, content = content if isinstance(content, Entry) else ("100644", content)
    if mode == "160000":
        return b"M 160000 %s %s\n" % (content.encode(), path)
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content)).encode()
    return b"M %s inline %s\ndata %d\n%s\n" % (mode.encode(), path, len(content), content)
