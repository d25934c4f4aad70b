# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from .overlay import Overlay as InMemory
