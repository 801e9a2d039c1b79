"""Why each job starts: a plan's `start[].by`, read off the finished placement."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.precedence import outranks
from gpuplan.models.problem.shares import fill
from gpuplan.planner.state.placement import Placement


def grounds_of_starts(state: Placement, after: Mapping[PlannedJob, set[PlannedJob]]) -> dict[PlannedJob, str]:
    """The strongest ground of each start that has any. `after` has the jobs whose room each takes."""
    starts = sorted((job for job in state.arrivals if not job.running), key=lambda job: (-job.right, job.index))
    counted = fill(Counter(job.part for job in starts if job.part))
    grounds = {}
    for job in starts:
        fills_headroom = job.part is not None and counted[job.part] > 0
        if job.part and fills_headroom:
            counted[job.part] -= 1
        victims = [other for other in after[job] if other in state.victims]
        if job.right > Right.SHARE:
            grounds[job] = job.right.name.lower()
        elif job.turn is not None:
            grounds[job] = "turn"
        elif fills_headroom:
            grounds[job] = "share"
        elif any(outranks(job, victim) for victim in victims):
            grounds[job] = "priority"
        elif victims and job.tier is Tier.FUNDED and all(victim.tier < job.tier for victim in victims):
            grounds[job] = "funded_first"
    return grounds
