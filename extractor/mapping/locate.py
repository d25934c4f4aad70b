# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from .rows import RowLocator as Locator
