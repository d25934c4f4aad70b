# MOVED
from .raw_config import RawConfig as ConfigKeys  # noqa: F401  # pyright: ignore
