# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from .signing import find_signature_fault as objection
from .signing import require_appendable as require_own_head
from .signing import require_trusted as require_trusted
