"""Turns SIGINT and SIGTERM into an exception, so that a command that is stopped cleans up after itself."""

import signal
from collections.abc import Callable
from typing import NoReturn

from ..shared.errors import Interruption


class SignalInterruption(Interruption):
    """The exception that SIGINT or SIGTERM raises. As in a shell, the exit code is 128 plus the signal."""

    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. It is safe to run again.")
        self.exit_code = 128 + number


def _raise_interruption(number: int, _: object) -> NoReturn:
    """Raise `SignalInterruption`, and let the same signal kill the process if it comes again."""
    signal.signal(number, signal.SIG_DFL)
    raise SignalInterruption(number)


def set_signal_handler(handler: Callable[[int, object], object] = _raise_interruption) -> None:
    """Install one handler for both SIGTERM and SIGINT."""
    signal.signal(signal.SIGTERM, handler)
    signal.signal(signal.SIGINT, handler)
