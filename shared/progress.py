"""The callback through which a long job reports its progress."""

from collections.abc import Callable

# The callback is given the task's name, the number of units done and the total number of units.
Progress = Callable[[str, int, int], None]


def no_progress(task: str, done: int, total: int) -> None:
    """Ignore a progress report. This is the default callback."""
