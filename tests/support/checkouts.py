"""Real git repositories with a working tree."""

import json
import os
import subprocess

_AUTHOR = {"GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.com"}


class WorkingRepo:
    def __init__(self, path, *options, clone=None):
        self.path = path
        making = ["clone", *options, clone] if clone else ["init", "--template=", "-b", "main", *options]
        subprocess.run(["git", *making, "--quiet", path], check=True)

    def __str__(self):
        return str(self.path)

    def git(self, *arguments):
        command = ["git", "-C", self.path, *arguments]
        done = subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | _AUTHOR)
        return done.stdout.strip()

    def write(self, files):
        """Content is text, a JSON value, or None to delete."""
        for name, content in files.items():
            (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink(missing_ok=True)
            else:
                path.write_text(content if isinstance(content, str) else json.dumps(content))
        return self

    def commit(self, files=None, tag=None):
        self.write(files or {}).git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", "edit")
        if tag:
            self.git("tag", tag)
        return self


def untouched(*folders):
    """Equal for as long as nothing in the folders is written, made or removed."""
    return {path: path.lstat().st_mtime_ns for folder in folders for path in (folder, *folder.rglob("*"))}
