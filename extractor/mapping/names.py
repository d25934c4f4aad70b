# MOVED
# ruff: noqa: F401
# pyright: reportUnusedImport=false
from .name_checks import NamedFields as Named
from .name_checks import UnmatchedFields as Unmatched
from .name_checks import check_field_names as judge
from .name_checks import intersect_unmatched as narrowed
from .name_checks import respelling_error as respelling
