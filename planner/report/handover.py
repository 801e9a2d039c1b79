"""Who must exit before each start or move can take its place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.problem.budgets import Cap
from gpuplan.models.problem.jobs import PlannedJob, Right
from gpuplan.models.problem.resources import GPUS, Vector, fits, minus, plus
from gpuplan.models.problem.room import members_of
from gpuplan.planner.state.placement import Placement

_Loads = dict[PlannedJob, Vector]
"""What some jobs take of one node, or under one cap."""


def waits_for(state: Placement) -> dict[PlannedJob, set[PlannedJob]]:
    """For each job that starts or moves, the jobs whose room it takes."""
    leavers: defaultdict[int, _Loads] = defaultdict(dict)
    where = state.where
    leaving = [job for job in state.problem.running if where.get(job) is not job.home]
    for job in leaving:
        for node, load in job.shape.loads(job.home).items():
            if any(load):
                leavers[node][job] = load
    after: dict[PlannedJob, set[PlannedJob]] = {job: set() for job in state.arrivals}
    seen: set[Hashable] = set()
    for node, going in leavers.items():
        coming = {job: load for job, load in state.on[node].items() if job in after}
        if not coming:
            continue
        if not going.keys().isdisjoint(coming):
            _net_of_movers(coming, going)
        elif len(going) == 1 == len(coming):
            ((leaver, load),), (arrival,) = going.items(), coming
            if not fits(load, state.left[node]):
                after[arrival].add(leaver)
            continue
        # Large gangs hand over many nodes in the same way.
        case = state.left[node], *coming.items(), None, *going.items()
        if case not in seen:
            seen.add(case)
            _hand_over(state.left[node], coming, going, after)
    for cap in sorted(state.growing(), key=lambda cap: (cap.of_limit, cap.id, cap.counts_jobs)):
        if going := _under(cap, [job for job in leaving if job not in where]):
            coming = _under(cap, [job for job in after if not job.running])
            _hand_over((cap.most - state.capped[cap],), coming, going, after)
    return after


def _under(cap: Cap, jobs: list[PlannedJob]) -> _Loads:
    """Room under a cap is handed over as room on a node is."""
    return {job: (amount,) for job, amount in members_of(cap, jobs).items()}


def _net_of_movers(coming: _Loads, going: _Loads) -> None:
    """A job that moves, and keeps instances on the node, counts only by what it gains or gives up there."""
    for job in [job for job in coming if job in going]:
        change = minus(coming.pop(job), going.pop(job))
        # Another of its roles is a new instance there, even if it needs no more.
        if max(change) > 0 or len(job.shape.roles) > 1:
            coming[job] = tuple([max(0, amount) for amount in change])
        if min(change) < 0:
            going[job] = tuple([max(0, -amount) for amount in change])


def _hand_over(left: Vector, coming: _Loads, going: _Loads, after: dict[PlannedJob, set[PlannedJob]]) -> None:
    """Arrivals take the free room in turn, then wait for the leavers one by one. `left` is the room at the end."""
    for load in coming.values():
        left = plus(left, load)
    for load in going.values():
        left = minus(left, load)
    # Those that are gone soonest are waited for first, and stand last.
    order = sorted(going, key=lambda job: (-job.notice_left, job.stopping, going[job][GPUS], job.index))
    gone: list[PlannedJob] = []
    # A job with a date has the room that is there first.
    for job in sorted(coming, key=lambda job: (job.right is not Right.DATE, -job.tier, job.index)):
        left = minus(left, coming[job])
        while order and min(left) < 0:
            gone.append(order.pop())
            left = plus(left, going[gone[-1]])
        after[job].update(gone)
        after[job].discard(job)
