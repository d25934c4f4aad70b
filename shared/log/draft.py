"""Writing one changelog."""

import hashlib
from collections.abc import Sequence

from msgspec import structs

from ..format import codec
from ..format.model import Change, Findings, Header, RevisionHead, Trailer
from .address import Address, open_storage
from .changelog import digest_text, file_name
from .signing import Signer

# A record can have 16 MB.
_CHANGES_PER_WRITE = 200


class Draft:
    """A changelog being streamed to its storage. It appears whole or not at all, and replaces no file."""

    def __init__(self, address: Address, header: Header, signer: Signer | None = None) -> None:
        self._signer = signer
        self.header = header
        self.name = file_name(header.run)
        self.size = 0
        # Known once it is published.
        self.digest = ""
        self._file = open_storage(address).create(self.name)
        self._body = hashlib.sha256()
        self._start = codec.SEPARATOR + codec.encode_fields(header)
        self._write(self._start)

    def add(self, revision: RevisionHead, findings: Findings, changes: Sequence[Change]) -> None:
        self._write(codec.encode_revision_head(revision, findings))
        for start in range(0, len(changes), _CHANGES_PER_WRITE):
            self._write(codec.encode_changes(changes[start : start + _CHANGES_PER_WRITE]))
        self._write(b"\n" if changes else b" []\n")

    def publish(self, trailer: Trailer) -> None:
        trailer = structs.replace(trailer, body=digest_text(self._body), digest="")
        end = codec.SEPARATOR + codec.encode_fields(trailer)
        if self._signer:
            end += b'signature: "%s"\n' % self._signer.sign(self._start + end).encode()
        self.digest = digest_text(hashlib.sha256(self._start + end))
        self._file.write(b'%sdigest: "%s"\n' % (end, self.digest.encode()))
        self._file.commit()

    def discard(self) -> None:
        self._file.discard()

    def _write(self, data: bytes) -> None:
        self.size += len(data)
        self._body.update(data)
        self._file.write(data)
