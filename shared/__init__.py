"""The changelog format, and the questions that the log alone can answer."""

from .errors import LogError, OperationError, RefusedError, TagledgerError, UnstorableError, UsageError
from .queries.entities import read_entities

__all__ = [
    "LogError",
    "OperationError",
    "RefusedError",
    "TagledgerError",
    "UnstorableError",
    "UsageError",
    "read_entities",
]
