"""A short name for a set of values. Changelogs store these, so the spelling must not change."""

import hashlib


def digest_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
