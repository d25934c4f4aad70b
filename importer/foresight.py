# MOVED
from .guard_preview import preview_refusals as foreseen_refusals  # noqa: F401  # pyright: ignore
