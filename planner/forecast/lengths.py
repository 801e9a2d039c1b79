"""How long a job will run, judged by the jobs most like it that have ended."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable

from gpuplan.models.schema import Job
from gpuplan.models.schema.forecast import PastJob
from gpuplan.planner.forecast.clock import NEVER

_ENOUGH = 3
"""Fewer jobs than this say nothing, and a wider circle is asked."""
_SHORT_PROTECTION = 15 * 60


class Lengths:
    """With no history, a job runs to its time limit, and one that has none runs on."""

    def __init__(self, past: Iterable[PastJob]) -> None:
        self._circles: dict[Hashable, list[float]] = defaultdict(list)
        for job in past:
            for circle in _circles(job):
                self._circles[circle].append(job.ran_for / (job.time_limit or 1))
        for lengths in self._circles.values():
            lengths.sort()

    def expected(self, job: Job, elapsed: float = 0.0) -> float:
        """The length of its run: the median among like jobs that lasted longer than it has so far."""
        unit, limit = job.time_limit or 1, job.time_limit or NEVER
        for circle in _circles(job):
            lengths = self._circles.get(circle, [])
            outlived = bisect_right(lengths, elapsed / unit)
            if len(lengths) - outlived >= _ENOUGH:
                return min(limit, unit * lengths[(outlived + len(lengths)) // 2])
        return limit


def _circles(job: Job | PastJob) -> list[Hashable]:
    """The groups that a job belongs to, the narrowest first. Jobs with a limit are measured in parts of it."""
    kind = "limited" if job.time_limit else "short" if 0 < job.min_runtime <= _SHORT_PROTECTION else "open"
    return [(kind, job.budget, job.user, job.time_limit), (kind, job.budget, job.user), (kind, job.budget), (kind,)]
