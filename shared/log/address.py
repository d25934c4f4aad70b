"""A log's address -> its storage."""

import os
import re

from ..errors import UsageError
from .folder import Folder
from .storage import Storage, StrPath

Address = StrPath | Storage

_SCHEME = re.compile(r"(?:^|/)([A-Za-z][A-Za-z0-9+.-]+):(?:/|$)")


def open_storage(address: Address) -> Storage:
    if not isinstance(address, str | os.PathLike):
        return address
    # By now a URL can have lost a slash, or been joined to the config's folder.
    if scheme := _SCHEME.search(os.fspath(address)):
        raise UsageError(f"Changelogs are kept in a folder, and `{scheme[1]}://` is a URL. Give a path.")
    return Folder(address)
