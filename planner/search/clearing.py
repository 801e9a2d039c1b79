"""What it takes to get room on one node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuplan.models.problem.jobs import GPU_PARTS, Job
from gpuplan.models.problem.resources import GPUS, Vector, fits, minus, plus
from gpuplan.planner.search.terms import Rate
from gpuplan.planner.state.placement import Placement

DISPLACES = 1000.0
"""Added to the price of any room that is not free, which puts it above every liking for one free node or another."""


class Giver(NamedTuple):
    """A job that may give way on a node. The one to take first sorts first."""

    rate: float
    weight: float
    """Of the whole job."""
    youth: int
    job: Job
    load: Vector


class Price(NamedTuple):
    points: float
    largest: float
    """The weight of the largest job that gives way."""

    def for_job(self, weight: float, waste: float) -> float:
        """Dearer by some of the room that a large victim frees beyond what the job needs."""
        return self.points * (1 + waste * max(0.0, self.largest / weight - 1))


def givers_on(state: Placement, node: int, rate: Rate) -> list[Giver]:
    """Cheapest first."""
    givers = [
        Giver(each, job.shape.weight, -job.index, job, load)
        for job, load in state.on[node].items()
        if (each := rate(job)) is not None
    ]
    givers.sort()
    return givers


def with_givers_gone(left: Vector, givers: Sequence[Giver]) -> Vector:
    return tuple(map(sum, zip(left, *[giver.load for giver in givers], strict=True))) if givers else left


def price_of(givers: Sequence[Giver], gpus_short: int, only_as_needed: bool = True) -> Price:
    """Only the GPUs that are short are charged: what else the givers free is there for the next job.

    Ties go to the fewest and smallest victims, then to the youngest.
    """
    points, largest, short = DISPLACES, 0.0, gpus_short
    for rate, weight, youth, _, load in givers:
        if short > 0 and only_as_needed and not load[GPUS]:
            continue
        points += rate * (min(short, load[GPUS]) if short > 0 else load[GPUS] or 1 / GPU_PARTS) + 0.1 + youth * 1e-8
        largest, short = max(largest, weight), short - load[GPUS]
        if short <= 0 and only_as_needed:
            break
    return Price(points + largest * 1e-3 + (short < 0), largest)


def cheapest_clearing(
    left: Vector, need: Vector, givers: Sequence[Giver], weight: float, waste: float
) -> tuple[float, Sequence[Giver]]:
    """The price and the jobs to take out so that `need` fits, which it must with all of them gone."""
    short = need[GPUS] - left[GPUS]
    if len(givers) == 1:
        return price_of(givers, short, False).for_job(weight, waste), givers
    taken, room = [], left
    for giver in givers:
        taken.append(giver)
        room = plus(room, giver.load)
        if fits(need, room):
            break
    for giver in taken[-2::-1]:
        if fits(need, without := minus(room, giver.load)):
            taken.remove(giver)
            room = without
    best = price_of(taken, short, False).for_job(weight, waste), taken
    if len(taken) > 1 or taken[0].load[GPUS] > short or taken[0].weight > weight:
        for giver in givers:
            if (
                fits(need, plus(left, giver.load))
                and (price := price_of([giver], short, False).for_job(weight, waste)) < best[0]
            ):
                best = price, [giver]
    return best
