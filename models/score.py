"""The one measure of a plan: the rights that it serves, strongest first, and then its worth."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.precedence import turn_takes
from gpuplan.models.problem.shares import Floor, fill
from gpuplan.models.problem.topology import Nodes


class RightsServed(NamedTuple):
    """More of an earlier field outweighs any amount of a later one, so these compare as tuples do."""

    booked_gpus: int
    turns: tuple[bool, ...]
    debug_jobs: int
    floor_gpus: int
    share_gpus: int


class Score(NamedTuple):
    rights: RightsServed
    worth: int


def rights_served(
    problem: Problem, placed: Mapping[PlannedJob, Nodes], victims: Collection[PlannedJob]
) -> RightsServed:
    """By a plan in which these jobs hold these nodes, and those are reclaimed."""
    starts = [job for job in placed if not job.running]
    served = dict.fromkeys([*starts, *(job for job in problem.promised if job.awaits_checkpoint)])
    started = {job.index for job in served}
    on_bookings = (job for job in placed if job.booked and (not job.running or placed[job] is job.home))
    return RightsServed(
        booked_gpus=sum(max(1, job.gpus) for job in on_bookings) if problem.calendar.claims else 0,
        turns=tuple(
            job.index in started and all(turn_takes(job, victim) for victim in victims) for job in funded_turns(problem)
        ),
        debug_jobs=sum(job.head_start for job in starts),
        floor_gpus=_floors_held(problem, placed),
        share_gpus=sum(part.amount for part in fill(Counter(job.part for job in served if job.part)).elements()),
    )


def funded_turns(problem: Problem) -> list[PlannedJob]:
    """The turns that count, in their order. An over-budget turn comes after all funded work, so it is only a rule."""
    return [job for job in problem.turns if job.tier is Tier.FUNDED]


def _floors_held(problem: Problem, placed: Mapping[PlannedJob, Nodes]) -> int:
    held: Counter[Floor] = Counter()
    for job in placed:
        for floor in job.floors:
            held[floor] += job.shape.amount
    return sum([min(floor.amount, held[floor]) for floor in problem.floors])
