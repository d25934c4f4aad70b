# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from ...shared.format.resolver import MergeRule as Layering
