"""Start times as Slurm's backfill estimates them: from time limits and the order of the queue alone.

Each waiting job in turn takes the first time from which enough GPUs stay free for its whole limit, and holds them
against the jobs behind it. GPUs are counted as one pool, which is exact for jobs of whole, like nodes.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence

from gpuplan.models.schema import Job, Snapshot


class _FreeGpus:
    """Free GPUs over time: `free[i]` of them from `times[i]` until the next time."""

    def __init__(self, gpus: int) -> None:
        self._times, self._free = [0.0], [gpus]

    def hold(self, gpus: int, start: float, end: float) -> None:
        for index in range(self._step_at(start), self._step_at(end)):
            self._free[index] -= gpus

    def first_fit(self, gpus: int, length: float) -> float:
        since = math.inf
        for time, free in zip(self._times, self._free, strict=True):
            if time - since >= length:
                break
            since = min(since, time) if free >= gpus else math.inf
        return since

    def _step_at(self, time: float) -> int:
        index = bisect_left(self._times, time)
        if self._times[index : index + 1] != [time]:
            self._times.insert(index, time)
            self._free.insert(index, self._free[index - 1])
        return index


def estimate_by_limits(snapshot: Snapshot, queue: Sequence[Job]) -> dict[str, float]:
    """Seconds from now for each job of the queue; infinite behind jobs that have no limit."""
    pool = _FreeGpus(sum(node.gpus for node in snapshot.nodes if node.state == "up"))
    for job in snapshot.jobs:
        if job.run:
            elapsed = (snapshot.now - job.run.started_at).total_seconds()
            pool.hold(job.gpus, 0.0, max(0.0, (job.time_limit or math.inf) - elapsed))
    starts = {}
    for job in queue:
        length = job.time_limit or math.inf
        start = starts[job.id] = pool.first_fit(job.gpus, length)
        pool.hold(job.gpus, start, start + length)
    return starts
