# MOVED
from .changelog import Section as Section
