"""Times as a wall clock showed them. Once a year it skips an hour, and once it shows an hour twice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from itertools import pairwise, product
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from gpuplan.models.reading import InputError
from gpuplan.models.reading.errors import show

_HOUR = 3600
_SLACK = 60
"""The seconds by which two records may disagree about one moment."""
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
        return -_HOUR <= shown < 0 or (self.seconds is not None and abs(abs(shown - self.seconds) - _HOUR) <= _SLACK)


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

    def choices(self, readings: Sequence[float | None]) -> Iterator[tuple[float | None, ...]]:
        """All that some readings together may mean, the earliest first."""
        return product(*([None] if one is None else dict.fromkeys(self._meanings(one)) for one in readings))

    def _meanings(self, reading: float) -> tuple[float, float]:
        """The moments at which the clock first and last showed this. They differ in the hour that comes twice."""
        shown = datetime.fromtimestamp(reading, UTC)
        first, second = (shown.replace(tzinfo=self._zone, fold=fold).timestamp() + self._ahead for fold in (0, 1))
        return first, max(first, second)

    def _explains(self, span: Span) -> bool:
        lengths = {last - first for first in self._meanings(span.first) for last in self._meanings(span.last)}
        return max(lengths) >= 0 if span.seconds is None else any(abs(span.seconds - one) <= _SLACK for one in lengths)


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

    def by(self, clock: WallClock, not_before: float = 0.0) -> Life:
        """With true moments. In the hour that comes twice, the earliest that fit its other times and its length."""
        if clock.is_even:
            return self
        lives = (Life._make((*moments, self.elapsed, self.suspended)) for moments in clock.choices(self[:4]))
        return min(lives, key=lambda life: life._misfits(not_before))

    def _misfits(self, not_before: float) -> tuple[bool, int, int]:
        moments = [moment for moment in self[:4] if moment is not None]
        wrong_length = any(span.odd for span in self.spans() if span.seconds is not None)
        backwards = sum(later < earlier for earlier, later in pairwise(moments))
        return wrong_length, backwards, sum(moment < not_before - _SLACK for moment in moments)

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
