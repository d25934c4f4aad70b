# MOVED
from .constraints import find_geometry_error as find_geometry_error
