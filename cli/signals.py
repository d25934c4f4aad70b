"""SIGINT and SIGTERM as an exception, so that a run cleans up after itself."""

import signal
from typing import NoReturn

from ..shared.errors import Interruption


class Stopped(Interruption):
    def __init__(self, number: int) -> None:
        super().__init__(f"Stopped by {signal.Signals(number).name}. It is safe to run again.")
        self.exit_code = 128 + number


def _stop(number: int, _: object) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    raise Stopped(number)


def stop_on_signals() -> None:
    signal.signal(signal.SIGTERM, _stop)
    signal.signal(signal.SIGINT, _stop)
