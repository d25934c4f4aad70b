# MOVED
from .summary import merge_field_names as merge_field_names
