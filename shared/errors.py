"""The errors that tagledger raises on purpose, one class per exit code."""

from collections.abc import Sequence

FINDINGS_EXIT_CODE = 5


class Interruption(BaseException):
    """The process was asked to stop. It is no Exception, so that a hook's `except` can't swallow it."""


class TagledgerError(Exception):
    """Carries a message that names the place, the cause and the next step."""

    exit_code = 1

    def __init__(self, message: str, details: Sequence[str] = ()) -> None:
        super().__init__(message)
        # Lines that go before the message, such as the first few offenders.
        self.details = details


class OperationError(TagledgerError):
    """git, the disk or the database failed, or another run holds the lock. A retry may succeed."""


class UsageError(TagledgerError):
    """The command, the call or the config is wrong."""

    exit_code = 2


class LogError(TagledgerError):
    """The log is damaged, behind the store, or not the one the store was built from."""

    exit_code = 3


class RefusedError(TagledgerError):
    """A guard refused, and nothing was written."""

    exit_code = 4


class UnstorableError(UsageError, ValueError):
    """A value that a changelog or a database can't hold."""
