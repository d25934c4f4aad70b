# MOVED
from .registry import build_cli as build  # noqa: F401  # pyright: ignore[reportUnusedImport]
