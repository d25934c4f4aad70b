# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from .mapper import infer_settings as learnt
