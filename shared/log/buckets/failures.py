# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from .client import translate_error as explained
