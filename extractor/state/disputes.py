# MOVED
from .open_problems import is_dispute as is_dispute
