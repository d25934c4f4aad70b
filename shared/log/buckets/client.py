"""The requests that a bucket is sent. They raise our errors, or FileNotFoundError for a missing file."""

import os
import zlib
from collections.abc import Generator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from ...errors import UsageError
from ..storage import Stamp
from .clouds import CLOUDS, Store, connect, endpoints
from .failures import explained, is_missing_bucket

if TYPE_CHECKING:
    from obstore import ObjectMeta

_QUICKLY_SENT_BYTES = 1 << 18
_PART_BYTES = 16 << 20
_PARTS_AT_ONCE = 4
_WRITER = "writer"


class Client:
    def __init__(self, scheme: str, bucket: str, prefix: str) -> None:
        self.url = f"{scheme}://{bucket}/{prefix}".rstrip("/")
        self._cloud = CLOUDS[scheme]
        self._place = bucket, prefix
        self._stores: dict[bool, Store] = {}
        account = os.environ.get("AZURE_STORAGE_ACCOUNT_NAME", "") if scheme == "az" else ""
        # Two servers or accounts can each have a bucket of one name.
        self.identity = " ".join(filter(None, [self.url, account, *endpoints(self._cloud)]))

    @contextmanager
    def _asking(self, verb: str, name: str = "", *, patient: bool = False) -> Generator[Store]:
        store = self._stores.get(patient) or self._connect(patient)
        try:
            yield store
        except (BaseError, OSError, ValueError) as error:
            if isinstance(error, FileNotFoundError) and name and not is_missing_bucket(error):
                raise FileNotFoundError(2, "No such file", f"{self.url}/{name}") from None
            raise explained(error, self._cloud, self.url, verb) from None

    def _connect(self, patient: bool) -> Store:
        try:
            return self._stores.setdefault(patient, connect(self._cloud, *self._place, patient=patient))
        except (BaseError, OSError, ValueError):
            raise UsageError(
                f"Can't use {self.url}: a setting is missing or malformed. Check {self._cloud.credentials}, "
                f"and the other {self._cloud.variable_prefix}* variables."
            ) from None

    def stamps(self, after: str = "", folder: str | None = None) -> dict[str, Stamp]:
        with self._asking("list") as store:
            # Its other overload names a type from an extra that we don't install.
            stream = store.list(folder, offset=after or None)  # pyright: ignore[reportUnknownMemberType]
            listed = stream.collect()
        return {meta["path"]: _stamp(meta) for meta in listed if meta["path"] > after}

    def stamp(self, name: str) -> Stamp:
        with self._asking("read", name) as store:
            return _stamp(store.head(name))

    def writer(self, name: str) -> str | None:
        """The token that the file was created with."""
        with self._asking("read", name) as store:
            return store.get(name, options={"head": True}).attributes.get(_WRITER)

    def read(self, name: str, start: int, end: int) -> bytes:
        with self._asking("read", name) as store:
            return store.get_range(name, start=start, end=end).to_bytes()

    def create(self, name: str, data: bytes, writer: str) -> bool:
        """False if the server says that the name is taken."""
        with self._asking("write to", patient=len(data) > _QUICKLY_SENT_BYTES) as store:
            try:
                store.put(name, data, mode="create", attributes={_WRITER: writer})
            except (AlreadyExistsError, PreconditionError):
                return False
        return True

    def upload(self, name: str, file: IO[bytes]) -> None:
        """In parts, and with no condition."""
        with self._asking("write to", patient=True) as store:
            store.put(name, file, use_multipart=True, chunk_size=_PART_BYTES, max_concurrency=_PARTS_AT_ONCE)

    def create_copy(self, source: str, name: str) -> bool:
        """As `create`."""
        with self._asking("write to", patient=True) as store:
            try:
                store.copy(source, name, overwrite=False)
            except (AlreadyExistsError, PreconditionError):
                return False
        return True

    def delete(self, name: str) -> None:
        with self._asking("delete from", name) as store:
            store.delete(name)


def _stamp(meta: "ObjectMeta") -> Stamp:
    """Only a listing has fractions of a second. The entity tag stands in for them, and shows any rewrite."""
    tag = zlib.crc32((meta["e_tag"] or "").strip('"').encode())
    return Stamp(meta["size"], int(meta["last_modified"].timestamp()) * 10**9 + tag % 10**9)
