"""Times as a wall clock showed them. Once a year it skips an hour, and once it shows an hour twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gpuplan.models.reading import InputError
from gpuplan.models.reading.errors import show

_HOUR = 3600
# One zone for each set of rules on summer time. Zones that share a set change their clocks at the same local time.
_RULES = (
    "Europe/Berlin",
    "Europe/London",
    "Europe/Helsinki",
    "America/New_York",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Santiago",
    "Asia/Jerusalem",
    "Africa/Cairo",
)


class Span(NamedTuple):
    """Two readings of the clock, as if it showed UTC, and the true seconds between them where a record has those."""

    first: float
    last: float
    seconds: float | None = None

    @property
    def odd(self) -> bool:
        """Whether it could be true only if the clock was changed."""
        shown = self.last - self.first
        return -_HOUR <= shown < 0 or (self.seconds is not None and abs(shown - self.seconds) == _HOUR)


class WallClock:
    """Turns readings of a zone's clock into seconds that pass evenly."""

    def __init__(self, zone: tzinfo = UTC, ahead: float = 0.0) -> None:
        self._zone = zone
        self._ahead = ahead
        self.is_even = zone is UTC

    @classmethod
    def named(cls, name: str) -> WallClock:
        """The clock of a zone such as `Europe/Berlin`."""
        try:
            return cls(ZoneInfo(name))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(f"{show(name)} is no time zone; write one such as Europe/Berlin") from None

    @classmethod
    def explaining(cls, spans: Iterable[Span]) -> WallClock | None:
        """The clock whose changes explain most of the odd spans, if any explains one."""
        odd = [span for span in spans if span.odd]
        if not odd:
            return None
        explained = {zone: [span for span in odd if cls(zone)._explains(span)] for zone in map(ZoneInfo, _RULES)}
        zone = max(explained, key=lambda zone: len(explained[zone]))
        if not explained[zone]:
            return None
        # The rules are known but not the place, so times before the change stay as they are written.
        before = min(span.first for span in explained[zone])
        return cls(zone, before - cls(zone)._meanings(before)[0])

    def in_order(self, readings: Sequence[float | None]) -> list[float | None]:
        """The moments of one job's life. A reading that the clock showed twice is the first that keeps the order."""
        moments: list[float | None] = []
        latest = 0.0
        for reading in readings:
            if reading is None:
                moments.append(None)
                continue
            first, second = self._meanings(reading)
            latest = first if first >= latest else second
            moments.append(latest)
        return moments

    def _meanings(self, reading: float) -> tuple[float, float]:
        """The moments at which the clock first and last showed this. They differ in the hour that comes twice."""
        shown = datetime.fromtimestamp(reading, UTC)
        first, second = (shown.replace(tzinfo=self._zone, fold=fold).timestamp() + self._ahead for fold in (0, 1))
        return first, max(first, second)

    def _explains(self, span: Span) -> bool:
        lengths = {last - first for first in self._meanings(span.first) for last in self._meanings(span.last)}
        return max(lengths) >= 0 if span.seconds is None else span.seconds in lengths


def clock_for(lives: Iterable[Life], zone: str | None, notes: list[str]) -> WallClock:
    """The zone's clock if one is named. Otherwise UTC, unless the jobs show that the clock was changed."""
    if zone:
        return WallClock.named(zone)
    clock = WallClock.explaining(span for life in lives for span in life.spans())
    if clock:
        notes.append("The times are local, and the clocks changed for summer time; that hour is allowed for.")
    return clock or WallClock()


class Life(NamedTuple):
    """The times in one record of a job. None is a time that the record does not have."""

    submit: float | None
    eligible: float | None
    start: float | None
    end: float | None
    elapsed: float | None = None
    """How long it ran, which leaves out the time that it was suspended."""
    suspended: float = 0.0

    def spans(self) -> Iterable[Span]:
        """Its wait and its run."""
        if self.submit is not None and self.start is not None:
            yield Span(self.submit, self.start)
        if self.start is not None and self.end is not None:
            yield Span(self.start, self.end, None if self.elapsed is None else self.elapsed + self.suspended)

    def by(self, clock: WallClock) -> Life:
        """The same life, with its readings of the clock as true moments."""
        if clock.is_even:
            return self
        submit, eligible, start, end = clock.in_order([self.submit, self.eligible, self.start, self.end])
        return Life(submit, eligible, start, end, self.elapsed, self.suspended)

    @property
    def ready(self) -> float | None:
        """When it began to wait for GPUs, and no longer for another job, a hold or a time that its owner set."""
        return None if self.submit is None else max(self.submit, self.eligible or 0.0)

    @property
    def duration(self) -> float | None:
        """How long it held its GPUs, if it has ended or the record says."""
        if self.elapsed is None and self.start is not None and self.end is not None:
            return self.end - self.start - self.suspended
        return self.elapsed
