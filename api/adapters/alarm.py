"""What wakes the loop before its interval is over."""

from __future__ import annotations

import time
from queue import Empty, SimpleQueue

GATHER_SECONDS = 0.02
"""Events come in bursts, such as the ends of an array's tasks. One epoch sees all that come within this time."""


class Alarm:
    """Any thread may ring it, and so may a signal handler."""

    def __init__(self) -> None:
        self._rings: SimpleQueue[float] = SimpleQueue()

    def ring(self) -> None:
        """Something has happened."""
        self._rings.put(time.time())

    @property
    def rung(self) -> bool:
        """Whether `wait` would return at once."""
        return not self._rings.empty()

    def wait(self, seconds: float) -> float | None:
        """The time of the first ring since the last wait, or None if there is none within `seconds`."""
        try:
            first = self._rings.get(timeout=max(seconds, 0))
        except Empty:
            return None
        time.sleep(min(max(first + GATHER_SECONDS - time.time(), 0), GATHER_SECONDS))
        while self.rung:
            self._rings.get()
        return first
