"""The rule `priority`: a budget's lower priorities hold no room that would surely hold a higher one's waiting job."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.precedence import displaces_by_priority
from gpuplan.models.programme.classes import JobClass
from gpuplan.models.programme.constraints.seats import Seats
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model


def priority(model: Model) -> None:
    """Unless all of a class start, the segments that would fit the lower jobs' room are fewer than one job needs."""
    programme, seats = model.programme, Seats(model)
    waiting: defaultdict[Hashable, list[JobClass]] = defaultdict(list)
    running: defaultdict[Hashable, list[PlannedJob]] = defaultdict(list)
    for each in model.demand.starts:
        if each.rank is not None and not each.job.booked:
            waiting[_queue(each.job)].append(each)
    for job in model.occupancy.settled if waiting else ():
        if job.reclaimable and job.budget and job.budget.ranked:
            running[_queue(job)].append(job)
    for queue, classes in waiting.items():
        higher = [each for each in classes if each.rank and seats.can_be_counted(each.job)]
        for each in sorted(higher, key=lambda each: -each.job.priority)[: tuning.HIGHER_CLASSES]:
            job, role = each.job, each.job.shape.roles[0]
            holding: Sum = []
            held = 0
            for other in running[queue]:
                if displaces_by_priority(job, other) and (count := seats.of(job, other)):
                    held += count
                    holding += [(model.leaves[other], -count)] if other in model.leaves else []
            for lower in classes:
                if lower.rank != each.rank and displaces_by_priority(job, lower.job):
                    holding += [(lower.variable, count)] if (count := seats.of(job, lower.job)) else []
            too_few = role.instances // role.segment - 1
            if (excess := held + programme.most(holding) - too_few) > 0:
                all_start = model.all_start(each)
                programme.require(f"priority[{job.id}]", [*holding, *times(-excess, all_start)], upper=too_few - held)


def _queue(job: PlannedJob) -> Hashable:
    return job.budget, job.tier, job.user
