"""How a long job tells its caller where it is."""

from collections.abc import Callable

# Called with the task's name, the units done and the units in all.
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    """The default for callers that don't watch."""
