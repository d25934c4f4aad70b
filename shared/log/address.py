"""A log's address -> its storage."""

import os
import re
from pathlib import Path

from ..errors import UsageError
from .folder import Folder
from .storage import Storage, StrPath

Address = StrPath | Storage

_SCHEME = re.compile(r"(?:^|/)([A-Za-z][A-Za-z0-9+.-]+):(?:/|$)")
_BUCKET_SCHEMES = ("s3", "gs", "az")
_BUCKET = re.compile(r"(\w+)://([A-Za-z0-9][A-Za-z0-9._-]*)((?:/(?!\.\.?(?:/|$))[\w.=+,-]+)*)/?", re.ASCII)


def located(address: str, folder: Path) -> Path | str:
    """An address as a config in that folder means it. A URL stays text, since a Path would drop a slash."""
    return address if _SCHEME.match(address) else folder / Path(address).expanduser()


def open_storage(address: Address) -> Storage:
    if not isinstance(address, str | os.PathLike):
        return address
    text = os.fspath(address)
    if not (scheme := _SCHEME.search(text)):
        return Folder(address)
    # A URL can hold a secret, so neither message repeats it.
    if scheme[1] not in _BUCKET_SCHEMES:
        raise UsageError(
            f"Changelogs can't be kept at a `{scheme[1]}://` URL. Give a folder, or s3://, gs:// or az://."
        )
    if not (parts := _BUCKET.fullmatch(text)):
        as_text = "" if isinstance(address, str) else " Pass it as a str, and not as a Path."
        raise UsageError(
            f"Write a bucket's URL as {scheme[1]}://BUCKET/PREFIX, in letters, digits and `._-=+,`. "
            f"Credentials and the endpoint come from the environment.{as_text}"
        )
    from .buckets.bucket import Bucket

    return Bucket(parts[1], parts[2], parts[3].lstrip("/"))
