"""Real SSH keys."""

import subprocess
from pathlib import Path


class Key:
    def __init__(self, path, kind="ed25519", passphrase=""):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", path.name, "-f", path], check=True
        )
        self.private, self.public = path, Path(f"{path}.pub")

    @property
    def for_git(self):
        """Options that make git sign with it."""
        return ["-c", "gpg.format=ssh", "-c", f"user.signingKey={self.private}"]


def listing(path, *keys):
    path.write_text("".join(key.public.read_text() for key in keys))
    return path
