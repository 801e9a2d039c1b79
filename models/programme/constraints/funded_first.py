"""The rule `funded_first`, where the objective would break it: against work that is over budget but at the line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.precedence import is_of_a_lower_class
from gpuplan.models.programme.classes import JobClass
from gpuplan.models.programme.constraints.seats import Seats
from gpuplan.models.programme.model import Model


def funded_first(model: Model) -> None:
    """Unless all of some like classes start, the segments that would fit such work's room are fewer than one needs."""
    over_budget = (job for job in model.leaves if job.tier is Tier.OVER_BUDGET and job.reclaimable)
    lingering = [job for job in over_budget if job.budget and job.budget.at_the_line]
    if not lingering or model.demand.rounding.by_owner:
        return
    programme, seats = model.programme, Seats(model)
    for samples, classes in _takers(model, seats):
        job = samples[0]
        too_few = job.shape.roles[0].instances // job.shape.roles[0].segment - 1
        sure = ((other, min(_seats(seats, each, other) for each in samples)) for other in lingering)
        given_up = [(model.leaves[other], count) for other, count in sure if count]
        if (excess := programme.most(given_up) - too_few) > 0:
            name, started = f"funded_first[{job.id}]", [term for each in classes for term in model.all_start(each)]
            nobody_waits = programme.add(name, 1, int(programme.hinted(started) == len(classes)))
            programme.require(name, [*started, (nobody_waits, -len(classes))], lower=0)
            programme.require(name, [*given_up, (nobody_waits, excess)], lower=excess)


def _seats(seats: Seats, job: PlannedJob, other: PlannedJob) -> int:
    return seats.of(job, other) if is_of_a_lower_class(other, job) and seats.can_be_counted(job) else 0


def _takers(model: Model, seats: Seats) -> list[tuple[list[PlannedJob], list[JobClass]]]:
    """The smallest groups of like classes that displace such work, each with a sample of every sort of job in it."""
    samples: dict[Hashable, list[PlannedJob]] = {}
    alike: defaultdict[Hashable, list[JobClass]] = defaultdict(list)
    for each in model.demand.starts:
        if _displaces(each.job) and seats.can_be_counted(each.job):
            sorts = {_sort_of(model, job): job for job in each.jobs}
            if len(sorts) <= tuning.TRIES:
                samples[frozenset(sorts)] = list(sorts.values())
                alike[frozenset(sorts)].append(each)
    smallest = sorted(alike, key=lambda key: samples[key][0].gpus)[: tuning.HIGHER_CLASSES]
    return [(samples[key], alike[key]) for key in smallest]


def _displaces(job: PlannedJob) -> bool:
    is_plain = not (job.core or job.booked or job.caps)
    return job.tier is Tier.FUNDED and is_plain and not (job.budget and job.budget.at_the_line)


def _sort_of(model: Model, job: PlannedJob) -> Hashable:
    """All that decides whose room it may have."""
    return job.shape, job.preempts, job.debug, job.turn, model.demand.access.strict(job)
