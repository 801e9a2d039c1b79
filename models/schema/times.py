"""Times as RFC 3339 has them, and as other programs print them."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from email.utils import parsedate_to_datetime
from functools import lru_cache

from gpuplan.models.schema import limits

_HOW = "write it as 2026-10-09T12:00:00Z"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST = datetime.min.replace(tzinfo=UTC)
_LATEST = datetime.max.replace(microsecond=0, tzinfo=UTC)
_YEAR_FIRST = re.compile(
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    r"(?:(?:T|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?\s*(?P<half>[AP]M)?"
    r"\s*(?:(?:UTC|GMT)?(?P<offset>[+-]\d\d(?::?[0-5]\d)?)(?:\s+[A-Z]+|\[[\w/+-]+\])?|(?P<utc>Z|UTC|GMT))?)?",
    re.ASCII,
)
_UNIX = re.compile(r"[0-9]+(\.[0-9]+)?(E\+?[0-9]+)?")
_MAIL = re.compile(r"(?:[A-Z]{3}, )?\d\d? [A-Z]{3} \d{4} \d\d:\d\d(?::\d\d)? (?:GMT|UTC|[+-]\d{4})", re.ASCII)


def parse_time(value: object, zone: tzinfo = UTC) -> datetime:
    """The time in UTC; one with no offset lies in `zone`. Raises ValueError with the remedy."""
    moment = as_written(value)
    if moment.tzinfo is not UTC:
        try:
            moment = (moment if moment.utcoffset() is not None else moment.replace(tzinfo=zone)).astimezone(UTC)
        except OverflowError:
            # The calendar's ends stand for "never" and "always", whatever their offset.
            return _LATEST if moment.year > 1 else _EARLIEST
    return moment if moment < _LATEST else _LATEST


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def as_written(value: object) -> datetime:
    """The time with the offset that it was given, or with none."""
    if isinstance(value, datetime):
        return value
    if isinstance(value, str) and len(value) <= limits.NUMBER_CHARACTERS:
        return _from_text(value)
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_unix(value)
    raise ValueError(f"is not a time; {_HOW}")


@lru_cache(maxsize=4096)
def _from_text(given: str) -> datetime:
    text = given.strip().upper()
    if _UNIX.fullmatch(text):
        return _from_unix(float(text))
    try:
        return _from_calendar(text)
    except ValueError:
        if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
            raise ValueError(f"does not say which is the day and which the month; {_HOW}") from None
        raise ValueError(f"is not a time; {_HOW}") from None


def _from_calendar(text: str) -> datetime:
    # `fromisoformat` takes any character between date and time, and would read 2026-10-09+02:00 as two o'clock.
    if "T" in (text[10:11], text[8:9]):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if match := _YEAR_FIRST.fullmatch(text):
        return _from_parts(match)
    if _MAIL.fullmatch(text):
        return parsedate_to_datetime(text.replace("-0000", "+0000"))
    raise ValueError(text)


def _from_parts(match: re.Match[str]) -> datetime:
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(match.string)
        hour = hour % 12 + 12 * (match["half"] == "PM")
    if second == 60:  # a leap second
        second = 59
    offset = match["offset"] or ("Z" if match["utc"] else "")
    clock = f"{hour:02}:{minute:02}:{second:02}{match['fraction'] or ''}"
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}{offset}")


def _from_unix(number: float) -> datetime:
    if 19_700_101 <= number <= 21_001_231:
        raise ValueError(f"could be a date or Unix seconds; {_HOW}")
    # As seconds these would lie beyond the calendar, so they can only be milliseconds.
    seconds = number / 1000 if 10**12 <= number < 10**13 else number
    if not 0 <= seconds <= _LATEST.timestamp():
        raise ValueError(f"is not a time in Unix seconds; {_HOW}")
    return _EPOCH + timedelta(seconds=seconds)
