"""Publishing one file in a bucket, with a conditional create."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress

from ...errors import OperationError, TagledgerError, UsageError
from ..storage import NameTakenError
from .client import Client
from .downloads import PIECE_BYTES, no_room

# A conditional create is one request, which is held in memory. A larger file goes up in parts, and is copied.
ONE_REQUEST_BYTES = 64 << 20
LEFTOVER_SECONDS = 900

_S3_MOST_COPIED_BYTES = 5 << 30
_ATTEMPTS = 3
_COPY_SECONDS = 600
_UPLOADS = ".uploads"
_PROBE = ".probe"


def require_conditions(client: Client) -> None:
    """Some stores take the condition and overwrite all the same. The probe stays, so it costs one request."""
    _require_refusal(client, lambda: client.create(_PROBE, b"tagledger\n", ""))


def _require_refusal(client: Client, create: Callable[[], bool]) -> None:
    if create() and create():
        raise UsageError(
            f"{client.url} ignores the condition `If-None-Match: *`, so one run could overwrite another's "
            "changelog. Nothing was published. Upgrade the server, or use another store or a folder."
        )


def clear_leftovers(client: Client, *, at_once: bool = False) -> None:
    """Of runs that were killed between an upload and its copy. A writer may have no right to delete."""
    for name, stamp in client.stamps(folder=_UPLOADS).items():
        if at_once:
            with suppress(FileNotFoundError):
                client.delete(name)
        elif time.time() - stamp.modified_ns // 10**9 >= LEFTOVER_SECONDS:
            with suppress(TagledgerError, FileNotFoundError):
                client.delete(name)


class Upload:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name
        self._location = f"{client.url}/{name}"
        self._token = os.urandom(12).hex()
        self._file = tempfile.SpooledTemporaryFile(PIECE_BYTES)  # noqa: SIM115
        self._size = 0
        self._parked: str | None = None

    def write(self, data: bytes) -> None:
        try:
            self._size += self._file.write(data)
        except OSError as error:
            raise no_room(error) from None

    def commit(self) -> None:
        """Only success is believed. A refusal can answer a repeat of our own request, or one that failed."""
        failure = OperationError(f"{self._location} is being written by another run. Retry.")
        for _ in range(_ATTEMPTS):
            try:
                if self._create():
                    return
            except OperationError as error:
                failure = error
            try:
                ours = self._is_ours()
            except FileNotFoundError:
                continue
            except OperationError as error:
                raise OperationError(
                    f"It is unknown whether {self._location} was published; the next run finds out. {error}"
                ) from None
            if ours:
                return
            raise NameTakenError(self._location)
        raise failure

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        if self._parked:
            with suppress(TagledgerError, FileNotFoundError):
                self._client.delete(self._parked)
            self._parked = None

    def _create(self) -> bool:
        client = self._client
        self._file.seek(0)
        if self._size <= ONE_REQUEST_BYTES:
            return client.create(self._name, self._file.read(), self._token)
        if self._size > _S3_MOST_COPIED_BYTES and client.url.startswith("s3:"):
            raise UsageError(
                f"{self._location} would have {self._size / 2**30:.1f} GiB, and S3 publishes 5 GiB at most. "
                "Record less in one run: one source at a time with --source, or from a later `since`."
            )
        _require_refusal(client, lambda: client.create_copy(_PROBE, f"{_PROBE}-copy"))
        self._parked = f"{_UPLOADS}/{self._name}.{self._token}"
        client.upload(self._parked, self._file)
        if created := client.create_copy(self._parked, self._name):
            self._await_copy()
        return created

    def _await_copy(self) -> None:
        """Azure may answer before it has copied, and the source has to stay until it has."""
        deadline = time.monotonic() + _COPY_SECONDS
        last_bytes = max(self._size - 64, 0)
        while self._client.stamp(self._name).size != self._size or not self._agrees(last_bytes):
            if time.monotonic() > deadline:
                self._parked = None
                raise OperationError(f"The server is still copying {self._location}. Retry later.")
            time.sleep(0.2)

    def _is_ours(self) -> bool:
        """Two runs can write the same bytes, so the token decides. A copy has none."""
        if writer := self._client.writer(self._name):
            return writer == self._token
        return self._client.stamp(self._name).size == self._size and all(
            map(self._agrees, range(0, self._size, PIECE_BYTES))
        )

    def _agrees(self, start: int) -> bool:
        self._file.seek(start)
        ours = self._file.read(PIECE_BYTES)
        return self._client.read(self._name, start, start + len(ours)) == ours
