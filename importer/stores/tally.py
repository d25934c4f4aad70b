"""What a position keeps of each collection, so that a lost document shows without a scan."""

from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct


class Mark(NamedTuple):
    """Changes whenever a collection loses a document, even if it gains another."""

    # Of all documents, the application's too.
    total: int
    newest: str


def mark_of(total: int, newest_id: object) -> Mark:
    """The id may be the application's, so only a digest of it is kept."""
    return Mark(total, sha256(ascii(newest_id).encode()).hexdigest()[:16])


class Tally(Struct, frozen=True):
    # How many of ours a collection should hold.
    documents: int
    # Its mark when it was last known to hold them.
    mark: Mark | None = None
    # The application's copies of documents that release 1.0.0 wrote, which a count takes for ours.
    copies: int = 0
