"""Writing one changelog."""

import hashlib
from collections.abc import Sequence

from ..format import codec
from ..format.model import Change, Findings, Header, RevisionHead, Trailer
from ..records.storable import yaml_safe
from .address import Address, open_storage
from .changelog import file_name

_CHANGES_PER_WRITE = 2000


class Draft:
    """A changelog being streamed to its storage. It appears whole or not at all, and replaces no file."""

    def __init__(self, address: Address, header: Header) -> None:
        self.name = file_name(header.run)
        self._file = open_storage(address).create(self.name)
        self._hasher = hashlib.sha256()
        self._write(codec.SEPARATOR + codec.encode_fields(header))

    def add(self, revision: RevisionHead, findings: Findings, changes: Sequence[Change]) -> None:
        self._write(codec.encode_revision_head(revision, findings))
        for start in range(0, len(changes), _CHANGES_PER_WRITE):
            self._write(yaml_safe(codec.encode_items(changes[start : start + _CHANGES_PER_WRITE])))
        self._write(b"\n" if changes else b" []\n")

    def publish(self, trailer: Trailer) -> None:
        self._write(codec.SEPARATOR + codec.encode_fields(trailer))
        self._write(b'digest: "sha256:%s"\n' % self._hasher.hexdigest().encode())
        self._file.commit()

    def discard(self) -> None:
        self._file.discard()

    def _write(self, data: bytes) -> None:
        self._hasher.update(data)
        self._file.write(data)
