"""A folder as a log's storage."""

import errno
import hashlib
import os
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import OperationError
from ..failpoints import failpoint
from .locks import file_lock
from .storage import NameTakenError, Stamp, StrPath

LOCK_WAIT_SECONDS = 3

# Small enough to stay in the processor's cache.
_BLOCK_BYTES = 1 << 17
_DRAFTS = f".*.{'[0-9a-f]' * 12}.tmp"
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK)


class Folder:
    remote = False

    def __init__(self, path: StrPath) -> None:
        self._path = Path(path)
        self._prefix = os.path.join(self._path, "")
        self._locked = False

    def locate(self, name: str = "") -> str:
        return str(self._path / name)

    def identity(self) -> str:
        return str(self._path.resolve())

    def names(self, after: str = "") -> list[str] | None:
        try:
            return [*filter(after.__lt__, os.listdir(self._path))]
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stamp(self, name: str) -> Stamp:
        stat = os.stat(self._prefix + name)
        return Stamp(stat.st_size, stat.st_mtime_ns)

    def expect(self, names: Sequence[str]) -> None:
        """The operating system reads ahead."""

    def read(self, name: str, start: int, length: int) -> Iterator[bytes]:
        with open(self._prefix + name, "rb", buffering=0) as file:
            file.seek(start)
            while length > 0 and (block := file.read(min(length, _BLOCK_BYTES))):
                length -= len(block)
                yield block

    def create(self, name: str) -> "TemporaryFile":
        return TemporaryFile(self._path / name, locked=self._locked)

    def delete(self, name: str) -> None:
        failpoint("folder.before-delete")
        (self._path / name).unlink(missing_ok=True)

    @contextmanager
    def lock(self) -> Generator[None]:
        with ExitStack() as stack:
            with _disk_errors(self._path):
                self._path.mkdir(parents=True, exist_ok=True)
                try:
                    self._locked = stack.enter_context(file_lock(self._path / ".lock", LOCK_WAIT_SECONDS))
                except TimeoutError:
                    raise OperationError(
                        f"Another run is writing to {self._path}. Retry when it has finished."
                    ) from None
                self._clear_leftovers()
            yield

    def clear_drafts(self) -> None:
        for draft in self._path.glob(_DRAFTS):
            _remove(draft)

    def _clear_leftovers(self) -> None:
        for claim in self._path.glob(".*.claim"):
            _finish_claim(claim, self._path / claim.name[1:].removesuffix(".claim"))
        for leftover in self._path.glob(_DRAFTS):
            # Without the lock, a draft may belong to a run that is at work.
            if self._locked or (self._path / leftover.name[1:].rsplit(".", 2)[0]).exists():
                _remove(leftover)


class TemporaryFile:
    """It is written under a hidden name, synced, and then linked to its own."""

    def __init__(self, target: Path, *, locked: bool) -> None:
        self._target = target
        self._locked = locked
        self._folder = target.parent
        self._path = target.with_name(f".{target.name}.{os.urandom(6).hex()}.tmp")
        with _disk_errors(self._folder):
            self._file = self._path.open("xb", 1 << 18)

    def write(self, data: bytes) -> None:
        try:  # Entering `_disk_errors` would take longer than most writes.
            self._file.write(data)
        except OSError:
            with _disk_errors(self._folder):
                raise
        failpoint("folder.after-write")

    def commit(self) -> None:
        with _disk_errors(self._folder):
            self._file.flush()
            failpoint("folder.before-sync")
            os.fsync(self._file.fileno())
            self._file.close()
            failpoint("folder.before-link")
            self._link()
            failpoint("folder.after-link")
            _sync_folder(self._folder)

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        _remove(self._path)

    def _link(self) -> None:
        try:
            os.link(self._path, self._target)
        except OSError as error:
            if not self._target.exists():
                if error.errno not in _NO_HARD_LINKS:
                    raise
                # SMB has no links, and a rename would replace another writer's file.
                if self._locked:
                    self._path.rename(self._target)
                else:
                    self._claim()
            # NFS can report a failure after making the link.
            elif not (self._path.exists() and self._target.samefile(self._path)):
                raise NameTakenError(str(self._target)) from None

    def _claim(self) -> None:
        """With neither links nor locks, a folder decides: none can be renamed onto a full one."""
        claim, file = self._target.with_name(f".{self._target.name}.claim"), self._path
        self._path = file.with_name(f".{self._target.name}.{os.urandom(6).hex()}.tmp")
        (self._path / "taken").mkdir(parents=True)
        file.rename(self._path / "file")
        stamp = self._hash(self._path / "file")
        with suppress(OSError):
            self._path.rename(claim)
        _finish_claim(claim, self._target)
        if self._hash(self._target) != stamp:
            raise NameTakenError(str(self._target))

    @staticmethod
    def _hash(path: Path) -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()


def _finish_claim(claim: Path, target: Path) -> None:
    """Any run can do this for one that was killed. A claim goes only once its name is taken."""
    with suppress(FileNotFoundError):
        if not target.exists():
            (claim / "file").rename(target)
    if target.exists():
        _remove(claim)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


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
