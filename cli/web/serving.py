# MOVED
from .server import AllowedHosts as HostNames  # noqa: F401  # pyright: ignore[reportUnusedImport]
