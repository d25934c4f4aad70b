"""A log's address -> its storage."""

import os

from .folder import Folder
from .storage import Storage, StrPath

Address = StrPath | Storage


def open_storage(address: Address) -> Storage:
    return Folder(address) if isinstance(address, str | os.PathLike) else address
