"""Durations as people, ISO 8601 and Slurm spell them."""

from __future__ import annotations

import re
from datetime import timedelta
from functools import lru_cache

from gpuplan.models.schema import limits

_HOW = "write seconds, or text such as 90s, 15m, 1h30m, 7d, PT8H, 08:00:00 or 1-00:00:00"
_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PLAIN = re.compile(rf"\+?{_NUMBER}(?:e[+-]?[0-9]+)?")
_TERM = re.compile(rf"({_NUMBER})\s*([a-z]+)[\s,]*")
_ISO = re.compile(
    rf"p(?=.)(?:({_NUMBER})w)?(?:({_NUMBER})d)?(?:t(?=.)(?:({_NUMBER})h)?(?:({_NUMBER})m)?(?:({_NUMBER})s)?)?"
)
_SIXTIETHS = r"[0-5]?[0-9]"
_CLOCK = re.compile(rf"(?:([0-9]+)(?:-| days?,? ))?([0-9]+):({_SIXTIETHS}):({_SIXTIETHS}(?:\.[0-9]+)?)")
_SHORT_CLOCK = re.compile(rf"([0-9]+)-([0-9]+)(?::({_SIXTIETHS}))?()")


def parse_duration(value: object) -> float:
    """Seconds. Raises ValueError with the remedy."""
    if isinstance(value, str) and len(value) <= limits.NUMBER_CHARACTERS:
        seconds = _from_text(value)
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        seconds = value
    else:
        raise ValueError(f"is not a duration; {_HOW}")
    if seconds < 0:
        raise ValueError("is negative; write a duration of 0 or more")
    if seconds > limits.SECONDS:
        raise ValueError(f"is too long; write at most {limits.SECONDS:,} seconds")
    return float(seconds)


def format_duration(seconds: float) -> str:
    """Such as `1h30m`, to the nearest second."""
    left, parts = round(seconds), []
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


@lru_cache(maxsize=1024)
def _from_text(given: str) -> float:
    text = given.strip().lower()
    return -_unsigned(text[1:]) if text.startswith("-") else _unsigned(text)


def _unsigned(text: str) -> float:
    if _PLAIN.fullmatch(text):
        return float(text)
    for pattern, units in ((_ISO, "wdhms"), (_CLOCK, "dhms"), (_SHORT_CLOCK, "dhms")):
        if match := pattern.fullmatch(text):
            return sum(float(count or 0) * _UNITS[unit] for count, unit in zip(match.groups(), units, strict=True))
    if match := re.fullmatch(r"([0-9]+):([0-9]+)", text):
        first, second = map(int, match.groups())
        raise ValueError(f"is ambiguous; write {first}h{second}m or {first}m{second}s")
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(unit not in _UNITS for _, unit in terms):
        raise ValueError(f"is not a duration; {_HOW}")
    return sum(float(count) * _UNITS[unit] for count, unit in terms)
