# MOVED
from .summary import truncate_errors as truncate_errors
