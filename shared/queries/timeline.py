# MOVED
from .overview import Timeline as Timeline
from .overview import build_timeline as timeline  # noqa: F401  # pyright: ignore
