# MOVED
from .folder import file_lock as file_lock
