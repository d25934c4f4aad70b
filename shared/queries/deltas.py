# MOVED
from .diff import FieldDelta as FieldDelta
from .diff import format_key_path as format_key_path
from .diff import iter_leaves as iter_leaves
