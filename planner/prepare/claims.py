"""The first claim of a protected gang that is broken: its room is kept from others until it can start again."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.calendar import out_of_the_way_at
from gpuplan.models.problem.elastic import FirstClaim
from gpuplan.models.problem.jobs import PlannedJob, Shape, Tier
from gpuplan.models.problem.loads import Loads
from gpuplan.models.problem.topology import Nodes
from gpuplan.planner.prepare.dates import work_to_lose
from gpuplan.planner.prepare.shapes import ShapeReader


def give_first_claims(problem: Problem, shapes: ShapeReader) -> None:
    """Each keeps the nodes that it has left. One that is funded also gets a date, the soonest that nodes allow."""
    broken = [job for job in problem.running if job.broken and job.protected and job.spec.resumable]
    if not broken:
        return
    finder, index = _Finder(problem), problem.topology.index
    for job in broken:
        shape = shapes.least(job.whole or job.shape)
        if not shapes.fits_the_up_nodes(shape):
            continue
        if job.stopping:
            named = job.spec.reservation.nodes if job.spec.reservation else ()
            claim = FirstClaim((*job.home, *(index[name] for name in named if name in index)))
        elif job.tier is Tier.FUNDED and (found := finder.soonest(job, shape)):
            claim = FirstClaim((*job.home, *found[1]), *found)
        else:
            claim = FirstClaim(job.home)
        problem.first_claims[job] = claim


class _Finder:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._topology = problem, problem.topology
        self._staying = [job for job in problem.running if not job.must_leave]
        self._loads = Loads(self._topology, self._staying, [job.home for job in self._staying])
        self._costs = work_to_lose(problem)

    def soonest(self, job: PlannedJob, shape: Shape) -> tuple[float, Nodes] | None:
        """On its own nodes first, and on none that another job has a call on."""
        problem, now = self._problem, self._problem.now
        called = [date.nodes for date in (*problem.due.values(), *problem.promised.values())]
        called += [claim.nodes for claim in problem.first_claims.values()]
        usable = ~self._topology.mask_of(node for nodes in called for node in nodes)
        again = replace(job, until=now, ends=now + (job.spec.time_limit or float("inf")))
        gone_at = [out_of_the_way_at(other, job) for other in self._staying]
        costs = self._costs.copy()
        costs[list(job.home)] = 0

        def nodes_at(date: float) -> Nodes | None:
            left = self._topology.has - self._loads.total([at > date for at in gone_at])
            return fitting.find(self._topology, shape, left, usable & problem.calendar.open_to(again, date).mask, costs)

        dates = [now, *sorted({at for at in gone_at if now < at <= now + problem.policy.max_min_runtime})]
        date = dates[bisect_left(dates, True, hi=len(dates) - 1, key=lambda date: nodes_at(date) is not None)]
        nodes = nodes_at(date)
        return (date, nodes) if nodes else None
