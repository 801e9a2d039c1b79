"""How long each team's first in line waits.

The rule `turn` counts from when the job last joined the queue, or from the last start of a running job ahead of it.
That clock jumps back when the job ahead ends, and then includes time in which the job was not yet first. So the wait
is also measured with a clock that stays where it was.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gpuplan.scenarios.simulator.workload.task import Task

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
    longest_turn_clock: float | None = None
    _first_since: dict[Task, float] = field(default_factory=dict)
    _read_at: float = -math.inf

    def join(self, task: Task) -> None:
        """A job has arrived, or is back from a run."""
        self.running.pop(task, None)
        self.waiting[task] = _rank(task)

    def start(self, task: Task) -> None:
        """A waiting job runs."""
        self.running[task] = self.waiting.pop(task)
        self._first_since.pop(task, None)

    def leave(self, task: Task) -> None:
        """A job that is not running has gone."""
        del self.waiting[task]
        self._first_since.pop(task, None)

    def read(self, now: float, working_gpus: int, measuring: bool) -> None:
        """Note how long the first in line has waited. In the warm-up, only since when."""
        if measuring and self.waiting and self.longest_wait is None:
            self.longest_wait = self.longest_turn_clock = 0.0
        if now == self._read_at:
            return
        self._read_at = now
        if (first := self._first(working_gpus)) is None:
            return
        starts_ahead = [task.started_at for task, rank in self.running.items() if rank < self.waiting[first]]
        by_the_rule = max([first.queued_at, *starts_ahead])
        since = self._first_since[first] = max(by_the_rule, self._first_since.get(first, 0.0))
        if measuring:
            self.longest_wait = max(now - since, self.longest_wait or 0.0)
            self.longest_turn_clock = max(now - by_the_rule, self.longest_turn_clock or 0.0)

    def _first(self, working_gpus: int) -> Task | None:
        """Among the jobs that are within the team's cap, and no larger than what is left of the cluster."""
        largest = min(working_gpus, self.max_gpus - sum(task.spec.gpus for task in self.running))
        ready = (task for task in self.waiting if task.spec.least.gpus <= largest)
        return min(ready, key=self.waiting.__getitem__, default=None)
