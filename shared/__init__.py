"""The changelog format, and the questions that the log alone can answer."""

from typing import TYPE_CHECKING

from .errors import LogError, OperationError, RefusedError, TagledgerError, UnstorableError, UsageError
from .lazy import lazy_names

if TYPE_CHECKING:
    from .queries.entities import read_entities
    from .state.copying import CopyResult, copy_log

__all__ = [
    "CopyResult",
    "LogError",
    "OperationError",
    "RefusedError",
    "TagledgerError",
    "UnstorableError",
    "UsageError",
    "copy_log",
    "read_entities",
]
__getattr__ = lazy_names(
    __name__, {"queries.entities": ["read_entities"], "state.copying": ["CopyResult", "copy_log"]}
)
