"""Numbers and dates as people write them. What could mean two things is refused, never guessed."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Literal

from ...shared.lazy import lazy_pattern

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]

# The typographic minus, and full-width digits and marks.
_TO_ASCII = {0x2212: "-"} | {code + 0xFEE0: chr(code) for code in b"0123456789+-.,"}
_PLAIN_NUMBER = lazy_pattern(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?")
_ONE_MARK_THREE_DIGITS = lazy_pattern(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = lazy_pattern(
    r"(?P<whole>[-+]?(?:[1-9][0-9]{0,2}(?P<group>[.,' \xa0\u202f\u2009\u2019])"
    r"(?:[0-9]{2,3}(?P=group))*[0-9]{3}|[0-9]*))"
    r"(?:(?P<mark>[.,])(?P<fraction>[0-9]+))?(?P<exponent>[eE][-+]?[0-9]{1,4})?"
)


def number_text(text: str, mark: DecimalMark | None, *, whole: bool, commas_likely: bool) -> str:
    """The number in plain notation. `commas_likely` is true of files with semicolons between cells."""
    text = text.strip() if text.isascii() else text.strip().translate(_TO_ASCII)
    if doubtful := _ONE_MARK_THREE_DIGITS.fullmatch(text):
        if mark is None:
            usual = "," if whole else "."
            if commas_likely or doubtful[1] != usual:
                raise ValueError(
                    'could have a thousands separator or a decimal mark; set `decimal_mark` to "." or ","'
                )
            mark = "."
        return text.replace(doubtful[1], "." if doubtful[1] == mark else "")
    if mark != "," and _PLAIN_NUMBER.fullmatch(text):
        return text
    parts = _GROUPED.fullmatch(text)
    if not parts or not (parts["whole"].strip("+-") or parts["fraction"]):
        raise ValueError("is not a number")
    if (parts["mark"] and parts["mark"] == parts["group"]) or (
        mark and (parts["group"] == mark or parts["mark"] not in (None, mark))
    ):
        raise ValueError(f"is not a number with `{mark or '.'}` as its decimal mark")
    digits = parts["whole"].replace(parts["group"] or " ", "")
    return digits + (f".{parts['fraction']}" if parts["fraction"] else "") + (parts["exponent"] or "")


_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_DAYS = [
    lazy_pattern(r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?" + pattern + r"(?![0-9])", re.IGNORECASE)
    for pattern in (
        r"(?P<year>[0-9]{4})(?P<by>[-/.])(?P<month>[0-9]{1,2}|[a-z]{3,9})(?P=by)(?P<day>[0-9]{1,2})",
        r"(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
        r"(?P<first>[0-9]{1,2})(?P<by>[-/.]) ?(?P<second>[0-9]{1,2})(?P=by) ?(?P<year>[0-9]{4})",
        r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})\.?[-/, ]*(?P<year>[0-9]{4})",
        r"(?P<month>[a-z]{3,9})\.?[-/ ](?P<day>[0-9]{1,2})(?:st|nd|rd|th)?[-/, ]+(?P<year>[0-9]{4})",
    )
]
_TIME = lazy_pattern(
    r"(?:t|,? )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<part>[0-9]+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?",
    re.IGNORECASE,
)


def moment(text: str, order: DateOrder | None) -> datetime:
    """A date with an optional time. Without a zone it is UTC."""
    text = " ".join(text.split())
    found = next((match for pattern in _DAYS if (match := pattern.match(text))), None)
    if found is None:
        raise ValueError("is not a date with a day, a month and a four-digit year; write it as YYYY-MM-DD")
    rest = text[found.end() :]
    clock = _TIME.fullmatch(rest)
    if rest and not clock:
        raise ValueError("has a time that can't be read; write it as HH:MM:SS with Z or an offset")
    month, day = _month_and_day(found.groupdict(), order)
    try:
        return datetime.combine(
            date(int(found["year"]), month, day), _time(clock) if clock else time(tzinfo=UTC)
        )
    except ValueError:
        raise ValueError("is not in the calendar, or not on the clock") from None


def _month_and_day(parts: dict[str, str], order: DateOrder | None) -> tuple[int, int]:
    if "first" not in parts:
        name = parts["month"].lower()
        named = (number for number, month in enumerate(_MONTHS, 1) if month.startswith(name))
        return int(name) if name.isdigit() else next(named, 0), int(parts["day"])
    first, second = int(parts["first"]), int(parts["second"])
    if order is None and first != second and first <= 12 and second <= 12:
        raise ValueError("could have the day or the month first; set `date_order` to dmy or mdy")
    return (first, second) if order == "mdy" or (order is None and second > 12) else (second, first)


def _time(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"].lower() == "pm" else 0)
    offset = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    microseconds = int((clock["part"] or "")[:6].ljust(6, "0"))
    zone = timezone(-offset if clock["sign"] == "-" else offset)
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), microseconds, zone)
