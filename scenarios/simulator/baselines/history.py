"""No policy at all: a trace's jobs, run when they really ran."""

from __future__ import annotations

import heapq
import math

from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.task import Task
from gpuplan.scenarios.traces import Stretch


class AsItRan(Scheduler):
    """A trace does not say on which nodes a job ran, so none is chosen, and the cluster's size holds nothing back.

    A job that was requeued or suspended counts as preempted, with no work lost. One that changed its size does not.
    """

    def __init__(self, cluster: SimulatedCluster) -> None:
        super().__init__(cluster)
        self._due: list[tuple[float, int, Task]] = []  # each job's next start, or next stop before its last
        self._known = -1

    def decide(self) -> None:
        cluster = self.cluster
        self._meet_arrivals()
        while self._due and self._due[0][0] <= cluster.now:
            task = heapq.heappop(self._due)[2]
            if task.running:
                self._stop(task)
            else:
                self._start(task)

    def wake_at(self) -> float:
        return self._due[0][0] if self._due else math.inf

    def _meet_arrivals(self) -> None:
        """They are the last in the queue."""
        newest = self._known
        for task in reversed(self.cluster.pending.values()):
            if task.number <= self._known:
                break
            newest = max(newest, task.number)
            self._call(task, _stretches(task)[0].start)
        self._known = newest

    def _start(self, task: Task) -> None:
        stretch, *later = _stretches(task)[task.restarts :]
        length = stretch.end - stretch.start
        # A run that is not the last is given work to spare, so that it is stopped here and does not finish.
        self.cluster.start_anywhere(task, stretch.gpus, length + bool(later))
        if later:
            self._call(task, self.cluster.now + length)

    def _stop(self, task: Task) -> None:
        cluster = self.cluster
        stretch, following = _stretches(task)[task.restarts : task.restarts + 2]
        if following.start > stretch.end:
            cluster.meter.interrupted(task, cluster.now, lost=0.0, failure=False)
        cluster.requeue(task)
        self._call(task, following.start)

    def _call(self, task: Task, at: float) -> None:
        heapq.heappush(self._due, (at, task.number, task))


def _stretches(task: Task) -> tuple[Stretch, ...]:
    """A job that the trace has no start for is taken to have started at once."""
    spec = task.spec
    return spec.stretches or (Stretch(spec.submit, spec.submit + spec.duration, spec.gpus),)
