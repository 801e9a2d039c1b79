"""Small phrases that warnings, explanations and faults share."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import MAXYEAR, MINYEAR, UTC, datetime, tzinfo

from gpuplan.models.schema.plan import Rights

_NAMED = 5
_LAST_MOMENT = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str]) -> str:
    if len(names) > _NAMED:
        return f"{', '.join(names[:_NAMED])} and {len(names) - _NAMED:,} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(seconds, _LAST_MOMENT), UTC)


def in_zone(when: datetime, zone: tzinfo) -> datetime:
    """The calendar's ends stand for "always" and "never", and stay in UTC."""
    return when.astimezone(zone if MINYEAR < when.year < MAXYEAR else UTC)


def zone_name(when: datetime) -> str:
    """Such as CEST, or UTC+04 where the zone has no letters."""
    name = f"{when:%Z}"
    return name if name[:1].isalpha() else f"UTC{name}"


def clock(seconds: float, now: float, zone: tzinfo = UTC) -> str:
    """A time of day, with its day unless that is today."""
    when = in_zone(moment(seconds), zone)
    time = f"{when:%H:%M:%S} {zone_name(when)}" if when.second else f"{when:%H:%M} {zone_name(when)}"
    days = (when.date() - in_zone(moment(now), zone).date()).days
    return time if not days else f"{time} tomorrow" if days == 1 else f"{time} on {when:%Y-%m-%d}"


def rights_in_words(rights: Rights) -> str:
    """Strongest first, and only those that are at stake."""
    turns = f"{sum(rights.turns):,} of {counted(len(rights.turns), 'turn')}"
    parts = (
        (rights.booked_gpus, f"{counted(rights.booked_gpus, 'GPU')} on bookings"),
        (rights.turns, turns),
        (rights.debug_jobs, counted(rights.debug_jobs, "debug job")),
        (rights.floor_gpus, f"{counted(rights.floor_gpus, 'GPU')} of floors held"),
        (rights.share_gpus, f"{counted(rights.share_gpus, 'GPU')} started within shares"),
    )
    return ", ".join(words for at_stake, words in parts if at_stake) or "none"
