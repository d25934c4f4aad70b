"""Writing a changelog: it appears complete and synced, or not at all, and never replaces a file."""

import errno
import hashlib
import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import OperationError
from ..format import codec
from ..format.model import Change, Findings, Header, RevisionHead, Trailer
from ..records.storable import yaml_safe
from .changelog import file_name

LOCK_WAIT_SECONDS = 3

_CHANGES_PER_WRITE = 2000
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK)


@contextmanager
def writer_lock(folder: Path) -> Generator[None]:
    """Saves a second extractor its work. The log's safety rests on `Draft.publish` alone."""
    from filelock import FileLock, Timeout

    with _disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock")
        try:
            lock.acquire(timeout=LOCK_WAIT_SECONDS)
        except Timeout:
            raise OperationError(f"Another run is writing to {folder}. Retry when it has finished.") from None
    try:
        for leftover in folder.glob(".*.yaml.*.tmp"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


@contextmanager
def _disk_errors(folder: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise OperationError(
            f"Can't write to {folder}: {error.strerror}. The log is intact. "
            "Free some space or mend the permissions, then retry."
        ) from None


class Draft:
    """A changelog being streamed to a temporary file."""

    def __init__(self, folder: Path, header: Header) -> None:
        self._folder = folder
        self._target = folder / file_name(header.run)
        self._path = folder / f".{self._target.name}.{os.urandom(6).hex()}.tmp"
        self._hasher = hashlib.sha256()
        with _disk_errors(folder):
            self._file = self._path.open("xb")
        self._write(codec.SEPARATOR + codec.encode_fields(header))

    def add(self, revision: RevisionHead, findings: Findings, changes: Sequence[Change]) -> None:
        self._write(codec.encode_revision_head(revision, findings))
        for start in range(0, len(changes), _CHANGES_PER_WRITE):
            self._write(yaml_safe(codec.encode_items(changes[start : start + _CHANGES_PER_WRITE])))
        self._write(b"\n" if changes else b" []\n")

    def publish(self, trailer: Trailer) -> Path:
        self._write(codec.SEPARATOR + codec.encode_fields(trailer))
        self._write(b'digest: "sha256:%s"\n' % self._hasher.hexdigest().encode())
        with _disk_errors(self._folder):
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            self._link()
            _sync_folder(self._folder)
        return self._target

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        self._path.unlink(missing_ok=True)

    def _write(self, data: bytes) -> None:
        self._hasher.update(data)
        with _disk_errors(self._folder):
            self._file.write(data)

    def _link(self) -> None:
        try:
            os.link(self._path, self._target)
        except OSError as error:
            if not self._target.exists():
                if error.errno not in _NO_HARD_LINKS:
                    raise
                # SMB and object-store mounts have no links; there, only the lock keeps writers apart.
                self._path.rename(self._target)
            # NFS can report a failure after making the link.
            elif not (self._path.exists() and self._target.samefile(self._path)):
                raise OperationError(
                    f"Another run published {self._target} first, so this one published nothing. Retry."
                ) from None


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems can't sync a folder.
            raise
    finally:
        os.close(descriptor)
