"""File locks. They only save work, so a run goes on without one where the volume has none."""

import errno
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def file_lock(path: Path, seconds: float = -1) -> Generator[bool]:
    """Yields whether it is held. Raises TimeoutError if another process holds it for longer."""
    from filelock import FileLock

    # A marker file in its place would outlive a killed process, and lock the volume for ever.
    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(timeout=seconds)
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        lock.release()
