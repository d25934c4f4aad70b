# MOVED
from .suggest import starter_config as starter_config
