"""Lengths of time, as people type and read them."""

import re
from datetime import UTC, datetime

from ...shared.errors import UsageError
from ...shared.text import counted

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"([0-9]{1,7}(?:\.[0-9]+)?)(ms|s|m|h|d|$)")


def parse_duration(text: str, option: str) -> float:
    compact = text.replace(" ", "").lower()
    if not compact or _PART.sub("", compact):
        raise UsageError(f"{option} takes seconds, or a duration such as 30s, 15m or 1h30m, not `{text}`.")
    return sum(float(number) * _UNITS.get(unit, 1) for number, unit in _PART.findall(compact))


def age(moment: str) -> str:
    seconds = int((datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds())
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return counted(seconds // length, unit)
    return "under a minute"
