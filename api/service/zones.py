"""Times as people read them. Messages are written in UTC, and a page puts them in its viewer's zone."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import available_timezones

from gpuplan.models.words import clock, in_zone, zone_name

_TIME = re.compile(
    r"\b(?P<time>(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d)?) UTC"
    r"(?:(?P<tomorrow> tomorrow)| on (?P<date>\d{4}-\d\d-\d\d)| on (?P<day>\d\d? [A-Z][a-z]{2} \d{4}))?"
)


@cache
def zone_names() -> list[str]:
    """All that may be chosen."""
    return sorted(available_timezones() - {"localtime", "Factory"})


def read_zone(value: object) -> str:
    """The zone's name in its own spelling. Raises ValueError with the remedy."""
    spellings, typed = {name.lower(): name for name in zone_names()}, str(value).strip().lower().replace(" ", "_")
    if typed in spellings:
        return spellings[typed]
    near = [name for name in spellings if name.endswith(f"/{typed}")] or get_close_matches(typed[:64], spellings, n=1)
    raise ValueError(f"is not a time zone; write one such as {spellings[near[0]] if near else 'Europe/Berlin'}")


def stamp(moment: datetime) -> str:
    """A time inside a message that is kept."""
    return f"{moment:%H:%M} UTC on {moment.day} {moment:%b} {moment.year:04}"


def when(moment: datetime, zone: tzinfo) -> str:
    """To the minute, with the zone's name."""
    local = in_zone(moment, zone)
    return f"{local.day} {local:%b %Y, %H:%M} {zone_name(local)}"


def localised(message: str, said_at: datetime, zone: tzinfo) -> str:
    """The message with each `stamp`, and each of the planner's times, in another zone."""

    def rewritten(found: re.Match[str]) -> str:
        try:
            if found["day"]:
                day = datetime.strptime(found["day"], "%d %b %Y").date()
            elif found["date"]:
                day = date.fromisoformat(found["date"])
            else:
                day = said_at.date() + timedelta(days=bool(found["tomorrow"]))
        except ValueError:
            return found[0]
        moment = datetime.combine(day, time.fromisoformat(found["time"]), UTC)
        return when(moment, zone) if found["day"] else clock(moment.timestamp(), said_at.timestamp(), zone)

    return _TIME.sub(rewritten, message)
