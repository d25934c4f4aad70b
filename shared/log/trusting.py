"""Whether a log's head may be imported, or appended to, judged by its signature."""

import re

from ..errors import LogError, UsageError
from .chain import Log
from .changelog import Changelog
from .signing import Signer, Trust, claimed_key, fingerprint

_LAST_LINES = re.compile(rb'(?<=\n)signature: "([A-Za-z0-9+/=]+)"\ndigest: [^\n]*\n\Z')


def _signed(changelog: Changelog) -> tuple[bytes, str]:
    """What its signature is over, and that signature, which is empty if it has none."""
    start, end = changelog.ends
    found = _LAST_LINES.search(end)
    return (start + end[: found.start()], found[1].decode()) if found else (b"", "")


def objection(changelog: Changelog, trust: Trust) -> str | None:
    """Why it doesn't count as signed by one of these keys."""
    message, signature = _signed(changelog)
    if trust.accepts(message, signature):
        return None
    if not signature:
        return "is not signed"
    if (key := claimed_key(signature)) and key not in trust.keys:
        return f"claims the key {fingerprint(key)}, which is not that of {trust}"
    return "has a signature that doesn't fit its content"


def _way_back(log: Log) -> str:
    if log.first == log.runs > 1:
        return "restore the log from a backup, since this file has taken the place of all before it"
    return "delete it"


def require_trusted(log: Log, trust: Trust | None) -> None:
    """From here on, the log gives only changelogs that this head vouches for."""
    if trust is None or log.head is None:
        return
    if cause := objection(log.head, trust):
        raise LogError(
            f"{log.head} {cause}, so nothing of the log was used. If it is yours, mend --trust or run "
            f"`tagledger sign`. If not, {_way_back(log)}, and find out who can write there."
        )
    log.anchor_to_head()


def require_own_head(log: Log, signer: Signer | None) -> None:
    """Before appending, since a signature on the next file vouches for all before it."""
    if (head := log.head) is None:
        return
    if signer is None:
        if _signed(head)[1]:
            raise UsageError(
                f"The log in {log} is signed, and its importers would refuse a changelog that isn't. "
                "Give --signing-key."
            )
        return
    if signer.vouches_for == head.digest:
        log.verify()
        # Whoever appended the head also chose the checkpoint, and a person can't have looked into that.
        log.checkpoint = None
    elif signer.vouches_for:
        raise LogError(f"The head, {head}, has another digest than the one given. Check what was appended.")
    elif cause := objection(head, signer.trust):
        raise LogError(
            f"{head} {cause}, so nothing was signed on top of it. If an earlier key of yours signed it, name "
            f"that in --trust. If someone else appended it, {_way_back(log)}. To vouch for the log as it is, "
            f"check it and run `tagledger sign {head.digest}` with this key."
        )
    log.anchor_to_head()
