"""SSH signatures (SSHSIG). ssh-keygen makes and checks them, as it does for git."""

import base64
import binascii
import hashlib
import os
import re
import shutil
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import OperationError, UsageError
from .storage import StrPath

if TYPE_CHECKING:
    from subprocess import CompletedProcess

# It keeps a signature that the same key made for git, or for anything else, from counting here.
NAMESPACE = "tagledger"
PUBLIC_KEY = re.compile(r"(?<!\S)(?:sk-)?(?:ssh|ecdsa)-[\w@.-]+\s+(AAAA[A-Za-z0-9+/]+=*)(?!\S)")

_PREAMBLE = b"SSHSIG\0\0\0\1"
# More than the longest RSA key needs, and less than a pipe holds.
_MOST_SIGNATURE_CHARACTERS = 8000
_SECONDS = 60


def require_ssh_keygen() -> str:
    if program := shutil.which("ssh-keygen"):
        return program
    raise UsageError("Signatures need ssh-keygen, from OpenSSH 8.2 or newer. Install it and put it on PATH.")


def key_lines(file: Path, option: str) -> list[tuple[int, str]]:
    """The lines of a file of public keys with their numbers, less comments."""
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"Can't read {option} {_shown(file)}: {error.strerror}. Name a file.") from None
    if "PRIVATE KEY-----" in text:
        raise UsageError(f"{file} is a private key, and {option} takes public ones. Name the .pub file.")
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    if found := [(number, line) for number, line in lines if line and not line.startswith("#")]:
        return found
    raise UsageError(f"{file} has no key, so {option} would refuse everything. Add public keys, one a line.")


def _shown(file: Path) -> str:
    """A variable may hold the key itself, in place of its file's name."""
    return "(its value is no file's name)" if re.search(r"\n|PRIVATE KEY|.{300}", str(file)) else str(file)


def fingerprint(key: bytes) -> str:
    """As `ssh-keygen -l` shows it."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=")


def claimed_key(signature: str) -> bytes | None:
    """The public key that a signature names. That proves nothing."""
    try:
        blob = base64.b64decode(signature, validate=True)
    except ValueError:
        return None
    if not blob.startswith(_PREAMBLE) or len(signature) > _MOST_SIGNATURE_CHARACTERS:
        return None
    return _first_string(blob[len(_PREAMBLE) :])


def _first_string(blob: bytes) -> bytes:
    return blob[4 : 4 + int.from_bytes(blob[:4])]


class Signer:
    def __init__(self, key: StrPath, others: "Trust | None" = None, vouches_for: str | None = None) -> None:
        """`key` is a private key's file, or the public one of a key that ssh-agent holds.

        It signs on top of what it or the `others` signed, or else only the head with that digest.
        """
        self.file = Path(key).expanduser()
        self.vouches_for = vouches_for
        self._others = others
        # Signing shows the public key, and that the private one can be used, before any work is done.
        self.own_trust = Trust(filter(None, [claimed_key(self.sign(b""))]), str(self.file))

    @classmethod
    def of(cls, key: "StrPath | Signer | None", trust: StrPath | None = None) -> "Signer | None":
        if key is None and trust is not None:
            raise UsageError(
                "With --trust, a changelog that isn't signed is refused. Give --signing-key too."
            )
        return key if key is None or isinstance(key, Signer) else cls(key, Trust.of(trust))

    @property
    def trust(self) -> "Trust":
        own, others = self.own_trust, self._others
        return Trust(own.keys | others.keys, f"{own} or {others}") if others else own

    def sign(self, message: bytes) -> str:
        """The signature on one line: its base64, without the armour."""
        # Before it reaches a command line, in case it is the key itself.
        if not os.path.isfile(self.file):
            raise UsageError(
                f"Can't sign with {_shown(self.file)}: there is no such file. Check --signing-key."
            )
        done = _ssh_keygen(message, "sign", "-f", str(self.file.absolute()))
        if done.returncode:
            raise UsageError(f"Can't sign with {self.file}: {self._cause(done.stderr)}")
        return "".join(done.stdout.decode().splitlines()[1:-1])

    def _cause(self, complaint: bytes) -> str:
        if self.file.suffix == ".pub":
            return "ssh-agent doesn't sign with it. Load it with `ssh-add`, or name the private key."
        for sign, cause in (
            (b"UNPROTECTED", "other users can read it. Run `chmod 600` on it."),
            (b"Permission denied", "it can't be read. Check its owner and permissions."),
            (b"passphrase", "it has a passphrase. Load it with `ssh-add`, and name its .pub file."),
        ):
            if sign in complaint:
                return cause
        return "it is no SSH private key. Make one with `ssh-keygen -t ed25519`."


class Trust:
    """The public keys whose signatures count."""

    def __init__(self, keys: Iterable[bytes], origin: str) -> None:
        self.keys = frozenset(keys)
        self._origin = origin

    def __str__(self) -> str:
        return self._origin

    @classmethod
    def of(cls, file: "StrPath | Trust | None") -> "Trust | None":
        if file is None or isinstance(file, Trust):
            return file
        path = Path(file).expanduser()
        return cls([_key(line, f"{path}:{number}") for number, line in key_lines(path, "--trust")], str(path))

    def accepts(self, message: bytes, signature: str) -> bool:
        key = claimed_key(signature)
        if key is None or key not in self.keys:
            return False
        signers = b"signer %s %s\n" % (_first_string(key), base64.b64encode(key))
        armoured = f"-----BEGIN SSH SIGNATURE-----\n{signature}\n-----END SSH SIGNATURE-----\n".encode()
        with _pipe_with(signers) as allowed, _pipe_with(armoured) as given:
            files = ["-f", f"/dev/fd/{allowed}", "-s", f"/dev/fd/{given}"]
            return not _ssh_keygen(
                message, "verify", "-I", "signer", *files, pipes=(allowed, given)
            ).returncode


def _key(line: str, place: str) -> bytes:
    try:
        if found := PUBLIC_KEY.match(line):
            return base64.b64decode(found[1])
    except binascii.Error:
        pass
    raise UsageError(f"{place}: this is no SSH public key. A line is as in a .pub file: `ssh-ed25519 AAAA…`.")


@contextmanager
def _pipe_with(data: bytes) -> Generator[int]:
    """In place of a file, since an importer's pod may have nowhere to write one."""
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(data)
        yield reading


def _ssh_keygen(
    message: bytes, verb: str, *options: str, pipes: tuple[int, ...] = ()
) -> "CompletedProcess[bytes]":
    import subprocess

    try:
        # In a session of its own, it has no terminal to ask for a passphrase on.
        return subprocess.run(
            [require_ssh_keygen(), "-Y", verb, "-n", NAMESPACE, *options],
            input=message,
            capture_output=True,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never", "LC_ALL": "C"},
            pass_fds=pipes,
            start_new_session=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise OperationError(
            f"ssh-keygen didn't {verb} within {_SECONDS} s. Check ssh-agent, then retry."
        ) from None
