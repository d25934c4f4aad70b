# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from ...shared.format.resolver import ClaimValue as Say
from ...shared.format.resolver import decode_claim as say_of
