# MOVED
from .entities import find_display_name as readable_name  # noqa: F401  # pyright: ignore
