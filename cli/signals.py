"""SIGINT and SIGTERM as an exception, so that a run cleans up after itself."""

import signal
from collections.abc import Callable
from typing import NoReturn

from ..shared.errors import Interruption


class Stopped(Interruption):
    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. It is safe to run again.")
        self.exit_code = 128 + number


def _stop(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    raise Stopped(number)


def on_signals(handler: Callable[[int, object], object] = _stop) -> None:
    signal.signal(signal.SIGTERM, handler)
    signal.signal(signal.SIGINT, handler)
