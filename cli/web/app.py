# MOVED
from .server import create_app as create_app
