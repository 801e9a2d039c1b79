"""How long each team's first in line waits, by the definition of the rule `turn`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gpuplan.scenarios.simulator.task import Task

_Rank = tuple[int, float, str]


def _rank(task: Task) -> _Rank:
    """A job of lower rank is ahead."""
    return -task.spec.priority, task.spec.submit, task.spec.id


@dataclass
class Line:
    """One team's jobs that are not spare work. A wait only grows between changes, so it is read before each."""

    max_gpus: float
    waiting: dict[Task, _Rank] = field(default_factory=dict)
    running: dict[Task, _Rank] = field(default_factory=dict)
    longest_wait: float | None = None
    _read_at: float = -math.inf
    sticky: dict[Task, float] = field(default_factory=dict)
    longest_sticky: float = 0.0

    def join(self, task: Task) -> None:
        """A job has arrived, or is back from a run."""
        self.running.pop(task, None)
        self.waiting[task] = _rank(task)

    def start(self, task: Task) -> None:
        """A waiting job runs."""
        self.running[task] = self.waiting.pop(task)

    def leave(self, task: Task) -> None:
        """A job that is not running has gone."""
        del self.waiting[task]

    def read(self, now: float, working_gpus: int) -> None:
        """Note how long the first in line has waited: since it joined the queue, or a running job ahead started."""
        if self.waiting and self.longest_wait is None:
            self.longest_wait = 0.0
        if now == self._read_at:
            return
        self._read_at = now
        within_cap = self.max_gpus - sum(task.spec.gpus for task in self.running)
        largest = min(within_cap, working_gpus)
        ready = (task for task in self.waiting if task.spec.gpus <= largest)
        if first := min(ready, key=self.waiting.__getitem__, default=None):
            starts_ahead = [task.started_at for task, rank in self.running.items() if rank < self.waiting[first]]
            wait = now - max([first.queued_at, *starts_ahead])
            self.longest_wait = max(wait, self.longest_wait or 0.0)
            self.sticky[first] = max(self.sticky.get(first, 0.0), now - wait)
            self.longest_sticky = max(self.longest_sticky, now - self.sticky[first])
