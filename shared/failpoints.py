"""Named places in the code at which a crash test can kill or freeze the process.

A test names a failpoint and not a function, so that code can be renamed and moved without breaking it.
Only a test installs a handler. No option or environment variable does, so in production they do nothing.
"""

from collections.abc import Callable

_handlers: list[Callable[[str], None]] = []


def failpoint(name: str) -> None:
    """Tell each installed handler that the process has reached the place called `name`."""
    for handler in _handlers:
        handler(name)


def on_failpoint(handler: Callable[[str], None]) -> None:
    """Call `handler` with the name of every failpoint that any thread reaches from now on."""
    _handlers.append(handler)
