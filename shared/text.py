"""Wording that many messages share."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import islice

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_COMPARED = 300
_USER_INFO = re.compile(r"(?s)(?<=://).*@")


def printable(text: str) -> str:
    """Spell out control characters, so that data can't steer a terminal or forge a line."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def without_credentials(url: str) -> str:
    if "://" not in url:
        return url
    address, _, query = url.partition("?")
    # The `@` could end a password that holds a `?`, or lie in a secret option. Neither side is safe to show.
    return f"{url.partition('://')[0]}://…" if "@" in query else _USER_INFO.sub("", address)


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A very short secret would also blank out parts of ordinary words.
        text = re.sub(
            re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text
        )
    return text


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def a_few(names: Collection[str], most: int = 5) -> str:
    shown = ", ".join(islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def did_you_mean(word: str, known: Iterable[str], most: int = 3) -> str:
    """A sentence with a leading space that offers the nearest names, or nothing."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    wanted = word.lower()
    candidates = list(spellings)
    if len(candidates) > _MOST_COMPARED:  # difflib is slow, so it gets those that share the most pieces.
        pieces = {wanted[start : start + 3] for start in range(min(len(wanted), 60))}
        candidates.sort(key=lambda name: (-sum(map(name.__contains__, pieces)), len(name)))
    nearest = get_close_matches(wanted, candidates[:_MOST_COMPARED], most)
    return f" Did you mean {' or '.join(f'`{spellings[name]}`' for name in nearest)}?" if nearest else ""


def short_digest(digest: str | None) -> str:
    return digest.removeprefix("sha256:")[:12] + "…" if digest else "none"


def timestamp(moment: datetime | None = None) -> str:
    """The log's spelling of a moment (default: now). It sorts as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def parse_timestamp(text: str) -> str | None:
    """An ISO date or time in the log's spelling. Without a zone it is UTC."""
    try:
        moment = datetime.fromisoformat(text)
        return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None
