"""Progress and messages, on stderr: a bar on a terminal, plain or JSON lines elsewhere."""

import json
import logging
import sys
import time
from collections.abc import Generator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from typing import Any

from ...shared.errors import OperationError, TagledgerError
from ...shared.progress import Progress
from ...shared.text import printable, timestamp
from .terminal import Style, print_json

_SECONDS_BETWEEN_LINES = 5
_SECONDS_BETWEEN_FRAMES = 0.1


class Modes:
    """Set once, from the options that every command shares."""

    json_output = False
    json_messages = False


def say(message: str, level: str = "info") -> None:
    if Modes.json_messages:
        line = json.dumps({"time": timestamp(), "level": level, "message": message})
    else:
        style = Style(sys.stderr)
        prefix = {"info": "", "warning": style.yellow("warning: "), "error": style.red("error: ")}[level]
        line = prefix + printable(message)
    # A closed stderr is no reason to stop half-way.
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)


def as_ours(error: TagledgerError | OSError) -> TagledgerError:
    if isinstance(error, TagledgerError):
        return error
    place = f"{error.filename}: " if error.filename else ""
    return OperationError(f"{place}{error.strerror or error}. Check the path, its permissions and the disk.")


def say_last(error: object) -> None:
    """The last line says what happened, so that it can serve as a pod's termination message."""
    for line in (*getattr(error, "details", ()), str(error)):
        say(line, "error")


def report_failure(error: object, exit_code: int) -> int:
    if Modes.json_output:
        print_json({"exit_code": exit_code, "error": str(error)})
    say_last(error)
    return exit_code


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), "warning" if record.levelno >= logging.WARNING else "info")


def relay_library_messages() -> None:
    logger = logging.getLogger("tagledger")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Relay())
    logger.propagate = False


@contextmanager
def watching() -> Generator[Progress]:
    """Show the library's progress. What hooks print goes to stderr too, so that stdout stays the result."""
    with closing(_Display()) as display, redirect_stdout(sys.stderr):
        yield display.update


class _Display:
    """Shows nothing until a run has taken a while, so that quick runs stay quiet and import no Rich."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and not Modes.json_messages
        self._due = time.monotonic() + (0.2 if self._on_terminal else 1)
        self._bar: Any = None

    def update(self, task: str, done: int, total: int) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (
            _SECONDS_BETWEEN_FRAMES if self._on_terminal else _SECONDS_BETWEEN_LINES
        )
        if not self._on_terminal:
            say(f"{task}: {done:,} of {total:,}")
            return
        self._bar = self._bar or _start_bar()
        self._bar.update(self._bar.task_ids[0], description=task, completed=done, total=total, refresh=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _start_bar() -> Any:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
    )
    # No thread of its own, because the parsing pool forks.
    bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    bar.add_task("")
    bar.start()
    return bar
