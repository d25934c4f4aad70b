# MOVED
from .sources import SourceJob as SourceJob
