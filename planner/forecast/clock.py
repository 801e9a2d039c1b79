"""Time in a forecast: seconds from the snapshot's `now`, and the pace at which plans are made."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

HOUR = 3600.0
DAY = 24 * HOUR
NEVER = math.inf

_LAST_MOMENT = datetime(9999, 12, 31, tzinfo=UTC)
_NEAR = 3 * HOUR
"""Plans lie about evenly over this much time, and ever further apart after it."""
_FEWEST_PLANS_A_DAY, _MOST_PLANS_A_DAY = 24, 240
_RECORDS_A_DAY = 6_000
"""Jobs and nodes, summed over the first day's plans. A small snapshot gets more plans for them."""


@dataclass(frozen=True)
class Clock:
    """Turns moments into seconds from `origin`, and back."""

    origin: datetime

    def seconds(self, moment: datetime) -> float:
        """Negative for a moment in the past."""
        return (moment - self.origin).total_seconds()

    def moment(self, seconds: float) -> datetime:
        """Stops at the end of the calendar."""
        return self.origin + timedelta(seconds=min(seconds, self.seconds(_LAST_MOMENT)))

    def moment_or_none(self, seconds: float) -> datetime | None:
        """None for a time that never comes."""
        return self.moment(seconds) if seconds < self.seconds(_LAST_MOMENT) else None


class Pace:
    """Rations plans, so that a forecast's cost does not depend on how many events it meets.

    While events are few, each gets a plan of its own. Where they crowd, one plan serves several.
    """

    def __init__(self, records: int) -> None:
        plans_a_day = min(max(_RECORDS_A_DAY / max(records, 1), _FEWEST_PLANS_A_DAY), _MOST_PLANS_A_DAY)
        self._growth = math.log1p(DAY / _NEAR) / plans_a_day

    def due(self, plans: int) -> float:
        """The time that so many plans must have covered."""
        return _NEAR * math.expm1(self._growth * plans)

    def longest_pause(self, now: float) -> float:
        """Deficits drift with no event to show for it, so a plan is made at least this often."""
        return 2 * self._growth * (now + _NEAR)
