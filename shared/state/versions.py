# MOVED
from .restore import EntityKey as Key  # noqa: F401  # pyright: ignore
from .restore import read_last_changes as last_versions  # noqa: F401  # pyright: ignore
