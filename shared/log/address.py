"""Turning the address of a log, which is a folder's path or a bucket's URL, into its storage."""

import os
import re
from pathlib import Path

from ..errors import UsageError
from .folder import Folder
from .storage import Storage, StrPath

Address = StrPath | Storage

# This also finds the scheme of a URL that was made into a Path, or joined to a folder.
_SCHEME = re.compile(r"(?:^|/)([A-Za-z][A-Za-z0-9+.-]+):(?:/|$)")
_BUCKET_SCHEMES = ("s3", "gs", "az")
# The groups are the scheme, the bucket and the prefix. No part of the prefix may be `.` or `..`.
_BUCKET_URL = re.compile(
    r"(\w+)://([A-Za-z0-9][A-Za-z0-9._-]*)((?:/(?!\.\.?(?:/|$))[\w.=+,-]+)*)/?", re.ASCII
)


def resolve_address(address: str, folder: Path) -> Path | str:
    """Resolve an address from a config file against the folder of that file.

    A URL is returned as a string, since a Path would drop one of its slashes.
    """
    return address if _SCHEME.match(address) else folder / Path(address).expanduser()


def open_storage(address: Address) -> Storage:
    """Return the storage for a folder's path or a bucket's URL. A storage is returned as it is."""
    if not isinstance(address, str | os.PathLike):
        return address
    text = os.fspath(address)
    scheme = _SCHEME.search(text)
    if not scheme:
        return Folder(address)
    # A URL can hold a secret, so neither message repeats it.
    if scheme[1] not in _BUCKET_SCHEMES:
        raise UsageError(
            f"Changelogs can't be kept at a `{scheme[1]}://` URL. Give a folder, or s3://, gs:// or az://."
        )
    url = _BUCKET_URL.fullmatch(text)
    if not url:
        path_advice = "" if isinstance(address, str) else " Pass it as a str, and not as a Path."
        raise UsageError(
            f"Write a bucket's URL as {scheme[1]}://BUCKET/PREFIX, in letters, digits and `._-=+,`. "
            f"Credentials and the endpoint come from the environment.{path_advice}"
        )
    from .buckets.bucket import Bucket

    return Bucket(url[1], url[2], url[3].lstrip("/"))
