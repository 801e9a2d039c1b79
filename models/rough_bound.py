"""A bound that needs no solver: the best worth if jobs could be cut up, and all GPUs were alike and in one place."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Curve
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS

_Lots = Counter[int]
"""GPUs that may or may not be at work, by the points that each would add."""


def rough_bound(problem: Problem) -> int:
    """No legal plan is worth more, whatever its reservations."""
    total = -sum(job.stop_cost for job in problem.running)
    fixed: Counter[Curve | None] = Counter()
    optional: defaultdict[Curve | None, _Lots] = defaultdict(Counter)
    for job, count in _could_hold(problem):
        worth = job.worth + job.stop_cost
        if not job.gpus or (job.running and not job.reclaimable and not job.must_leave):
            total += worth * count
            fixed[job.curve] += job.gpus
        else:
            optional[job.curve][-(-worth // job.gpus)] += job.gpus * count
    total += sum(curve.worth(gpus) for curve, gpus in fixed.items() if curve)
    lots: _Lots = Counter()
    for curve, own in optional.items():
        lots.update(_on_curve(curve, fixed[curve], own) if curve else own)
    room = _most_gpus(problem) - fixed.total()
    for points, gpus in sorted(lots.items(), reverse=True):
        total += points * max(0, min(gpus, room))
        room -= gpus
    return total


def _could_hold(problem: Problem) -> Iterator[tuple[PlannedJob, int]]:
    """Each with how many of it there may be."""
    waiting = [problem.twins[job][0] if job in problem.twins else job for job in problem.startable]
    for job in (
        *(job for job in problem.running if job.movable or not job.must_leave),
        *waiting,
        *problem.replacements,
    ):
        yield job, 1
        yield from ((growth.sample, growth.most) for growth in job.growth)


def _on_curve(curve: Curve, held_gpus: int, lots: _Lots) -> _Lots:
    """The dearest GPUs go on the dearest part of the curve that is left."""
    paired: _Lots = Counter()
    for points, gpus in sorted(lots.items(), reverse=True):
        first = 0
        for length, each in curve.pieces:
            if (overlap := min(first + length, held_gpus + gpus) - max(first, held_gpus)) > 0:
                paired[points + each] += overlap
            first += length
        held_gpus += gpus
    return paired


def _most_gpus(problem: Problem) -> int:
    """A node holds at most what it has or, if that is more, what is on it now. One that is not `up` takes nothing."""
    nodes = problem.topology.nodes
    held = [0] * len(nodes)
    for job in problem.running:
        for node, load in () if job.must_leave else job.shape.loads(job.home).items():
            held[node] += load[GPUS]
    return sum(max(gpus, node.gpus * (node.state == "up")) for gpus, node in zip(held, nodes, strict=True))
