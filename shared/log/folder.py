"""A folder as a log's storage."""

import errno
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import OperationError
from .storage import NameTakenError, Stamp, StrPath

LOCK_WAIT_SECONDS = 3

# Small enough to stay in the processor's cache.
_BLOCK_BYTES = 1 << 17
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK)


class Folder:
    def __init__(self, path: StrPath) -> None:
        self._path = Path(path)
        self._prefix = os.path.join(self._path, "")

    def locate(self, name: str = "") -> str:
        return str(self._path / name)

    def identity(self) -> str:
        return str(self._path.resolve())

    def names(self) -> list[str] | None:
        try:
            return os.listdir(self._path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stamp(self, name: str) -> Stamp:
        stat = os.stat(self._prefix + name)
        return Stamp(stat.st_size, stat.st_mtime_ns)

    def read(self, name: str, start: int, length: int) -> Iterator[bytes]:
        with open(self._prefix + name, "rb", buffering=0) as file:
            file.seek(start)
            while length > 0 and (block := file.read(min(length, _BLOCK_BYTES))):
                length -= len(block)
                yield block

    def create(self, name: str) -> "TemporaryFile":
        return TemporaryFile(self._path / name)

    def delete(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)

    @contextmanager
    def lock(self) -> Generator[None]:
        from filelock import FileLock, Timeout

        with _disk_errors(self._path):
            self._path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._path / ".lock")
            try:
                lock.acquire(timeout=LOCK_WAIT_SECONDS)
            except Timeout:
                raise OperationError(
                    f"Another run is writing to {self._path}. Retry when it has finished."
                ) from None
        try:
            for leftover in self._path.glob(".*.yaml.*.tmp"):
                self.delete(leftover.name)
            yield
        finally:
            lock.release()


class TemporaryFile:
    """It is written under a hidden name, synced, and then linked to its own."""

    def __init__(self, target: Path) -> None:
        self._target = target
        self._folder = target.parent
        self._path = target.with_name(f".{target.name}.{os.urandom(6).hex()}.tmp")
        with _disk_errors(self._folder):
            self._file = self._path.open("xb")

    def write(self, data: bytes) -> None:
        with _disk_errors(self._folder):
            self._file.write(data)

    def commit(self) -> None:
        with _disk_errors(self._folder):
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            self._link()
            _sync_folder(self._folder)

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        self._path.unlink(missing_ok=True)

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
                raise NameTakenError(str(self._target)) from None


@contextmanager
def _disk_errors(folder: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise OperationError(
            f"Can't write to {folder}: {error.strerror}. The log is intact. "
            "Free some space or mend the permissions, then retry."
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
