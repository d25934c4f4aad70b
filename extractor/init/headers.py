# MOVED
from .sniffing import has_header as has_header
