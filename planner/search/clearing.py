"""What it takes to get room on one node. This is the search's innermost loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import GPU_PARTS, PlannedJob
from gpuplan.models.problem.resources import GPUS, Vector, fits, minus, plus
from gpuplan.planner.search.terms import Rate
from gpuplan.planner.state.placement import Placement


class Giver(NamedTuple):
    """A job that may give way on a node. The one to take first sorts first."""

    rate: float
    weight: float
    """Of the whole job."""
    youth: int
    job: PlannedJob
    load: Vector


_new = tuple.__new__
"""Makes a `Giver` in a third of the time that its constructor takes."""


def givers_on(state: Placement, node: int, rate: Rate) -> list[Giver]:
    """Cheapest first."""
    givers = []
    for job, load in state.on[node].items():
        if (each := rate(job)) is not None:
            givers.append(_new(Giver, (each, job.shape.weight, -job.index, job, load)))
    givers.sort()
    return givers


def with_givers_gone(left: Vector, givers: Sequence[Giver]) -> Vector:
    if len(left) == 1:
        gpus = left[GPUS]
        for giver in givers:
            gpus += giver.load[GPUS]
        return (gpus,)
    for giver in givers:
        left = plus(left, giver.load)
    return left


def price_of(givers: Sequence[Giver], gpus_short: int, all_go: bool = False) -> tuple[float, float]:
    """The points for as many givers as free so many GPUs, or for them all, and the weight of the largest of them.

    Only the GPUs that are short are charged: what else the givers free is there for the next job.
    """
    points, largest, short = tuning.DISPLACES, 0.0, gpus_short
    for rate, weight, _, _, load in givers:
        gpus = load[GPUS]
        if gpus or all_go:
            points += rate * (short if 0 < short < gpus else gpus or 1 / GPU_PARTS) + tuning.VICTIM
            short -= gpus
            if weight > largest:
                largest = weight
            if short <= 0 and not all_go:
                break
    return points + tuning.LEFT_OVER * (short < 0), largest


def _price_for(givers: Sequence[Giver], gpus_short: int, weight: float, waste: float) -> float:
    """Dearer by some of the room that a large victim frees beyond what a job of this weight needs."""
    points, largest = price_of(givers, gpus_short, all_go=True)
    return points * (1 + waste * (largest / weight - 1)) if largest > weight else points


def cheapest_clearing(
    left: Vector, need: Vector, givers: Sequence[Giver], weight: float, waste: float
) -> tuple[float, Sequence[Giver]]:
    """The price and the jobs to take out so that `need` fits, which it must with all of them gone."""
    short = need[GPUS] - left[GPUS]
    if len(givers) == 1:
        return _price_for(givers, short, weight, waste), givers
    taken, room = [], left
    for giver in givers:
        taken.append(giver)
        room = plus(room, giver.load)
        if fits(need, room):
            break
    for giver in taken[-2::-1] if room[GPUS] > need[GPUS] or len(need) > 1 else ():
        if fits(need, without := minus(room, giver.load)):
            taken.remove(giver)
            room = without
    best = _price_for(taken, short, weight, waste), taken
    if len(taken) > 1 or taken[0].load[GPUS] > short or taken[0].weight > weight:
        for giver in givers:
            alone = giver.load[GPUS] >= short and fits(need, plus(left, giver.load))
            if alone and (price := _price_for([giver], short, weight, waste)) < best[0]:
                best = price, [giver]
    return best
