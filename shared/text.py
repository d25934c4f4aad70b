"""Text helpers that many messages share: counts, lists, suggestions, timestamps and hiding secrets."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import islice

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_NAMES_COMPARED = 300
_USER_INFO = re.compile(r"(?s)(?<=://).*@")


def escape_controls(text: str) -> str:
    """Replace control characters by backslash escapes, so data can't steer a terminal or forge a line."""
    return _CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def strip_credentials(url: str) -> str:
    """Return a URL that is safe to show, without its user name, password and query string.

    If an `@` follows a `?`, only the scheme is kept, as in `https://…`. Text without `://` is returned as it
    is.
    """
    if "://" not in url:
        return url
    address, _, query = url.partition("?")
    # The `@` could end a password that holds a `?`, or lie in a secret option. Neither side is safe to show.
    return f"{url.partition('://')[0]}://…" if "@" in query else _USER_INFO.sub("", address)


def mask_secrets(text: str, secrets: Iterable[str]) -> str:
    """Replace each of the secrets in `text` by `***`."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A very short secret is masked only as a whole word, or it would blank out parts of ordinary words.
        pattern = re.escape(secret) if len(secret) > 5 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text)
    return text


def pluralize(count: int, noun: str, plural: str | None = None) -> str:
    """Return the count followed by the right form of the noun, as in `1 tag` or `1,200 tags`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(names: Collection[str], limit: int = 5) -> str:
    """Join up to `limit` names with commas, and count the rest, as in `a, b and 3 more`."""
    shown = ", ".join(islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def shorten(text: str, limit: int = 60) -> str:
    """Cut the text to a length of `limit` if it is longer, and end it with an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def did_you_mean(word: str, known: Iterable[str], limit: int = 3) -> str:
    """Return a sentence that suggests the `known` names closest to `word`, or "" if no name is close.

    The sentence starts with a space, so that it can be appended to a message.
    """
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    wanted = word.lower()
    candidates = list(spellings)
    if len(candidates) > _MAX_NAMES_COMPARED:
        # difflib is slow, so it gets only the names that share the most trigrams with the word.
        trigrams = {wanted[start : start + 3] for start in range(min(len(wanted), 60))}
        candidates.sort(key=lambda name: (-sum(map(name.__contains__, trigrams)), len(name)))
    nearest = get_close_matches(wanted, candidates[:_MAX_NAMES_COMPARED], limit)
    return f" Did you mean {' or '.join(f'`{spellings[name]}`' for name in nearest)}?" if nearest else ""


def short_digest(digest: str | None) -> str:
    """Return the first 12 hex digits of a digest for a message, or `none` if there is no digest."""
    return digest.removeprefix("sha256:")[:12] + "…" if digest else "none"


def timestamp(moment: datetime | None = None) -> str:
    """Format a time (default: now) as the log does, as in `2024-01-31T12:00:00Z`, which sorts as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def parse_timestamp(text: str) -> str | None:
    """Convert an ISO 8601 date or time to the format of `timestamp`, or return None if it is invalid.

    A time without a zone is taken as UTC.
    """
    try:
        moment = datetime.fromisoformat(text)
        return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        return None
