"""Child processes and their pipes."""

import subprocess
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress


def widen_pipe(descriptor: int) -> None:
    """Let the writer run a megabyte ahead, in place of a context switch every 64 KB."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)


@contextmanager
def lifeline(group: int, signal: str = "KILL") -> Generator[None]:
    """If this process dies inside the block, even by SIGKILL, that process group is sent the signal.

    A shell waits on a pipe from us. A thread in the child wouldn't do: a hook can hold the GIL for ever.
    """
    command = ["/bin/sh", "-c", f"read line || kill -s {signal} -- -{group}"]
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()
