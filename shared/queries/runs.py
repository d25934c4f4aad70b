# MOVED
from .history import ListedRun as ListedRun
from .history import list_runs as list_runs
