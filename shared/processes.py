"""Child processes and their pipes."""

import sys
from contextlib import suppress


def widen_pipe(descriptor: int) -> None:
    """Let the writer run a megabyte ahead, in place of a context switch every 64 KB."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)
