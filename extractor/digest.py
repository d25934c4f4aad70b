"""A short name for a set of values. Changelogs store these, so the spelling must not change."""

import hashlib

# Part of every fingerprint. Raise it when the same repository and config come to read differently, and
# every log catches up at its next run.
READING_RULES = 3


def digest_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
