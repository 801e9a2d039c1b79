"""Each leaf's first in line, and when its turn comes."""

from __future__ import annotations

import math
from functools import cache

from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Shape
from gpuplan.models.problem.room import Room


def set_turns(problem: Problem) -> None:
    """Expedited jobs are served first, the others by `turn_at` and then by how far their leaves are behind."""
    first_in_line = _first_in_line(problem)
    last_start: dict[Job, float] = {}
    for job in problem.running:
        first = first_in_line.get(job.budget)
        if first and job.tier and not job.stopping and job.spec.run and job.ahead_of(first):
            last_start[first] = max(last_start.get(first, -math.inf), job.spec.run.started_at.timestamp())
    for job in first_in_line.values():
        since = max(_queued_at(job, problem.now), last_start.get(job, -math.inf))
        job.turn_at = round(since + max(problem.policy.patience, _earned_in(job, problem.policy.lookback)), 6)
    for job in problem.startable:
        if job.spec.expedite:
            job.turn_at = min(problem.now, _queued_at(job, problem.now))
    come = [job for job in problem.startable if job.turn_at is not None and job.turn_at <= problem.now]
    problem.turns = sorted(come, key=lambda job: (not job.spec.expedite, job.turn_at, _spent(job.budget), job.index))
    for place, job in enumerate(problem.turns):
        job.turn = place


def _first_in_line(problem: Problem) -> dict[Budget | None, Job]:
    """Among the jobs that are ready, within their caps, and would fit the `up` nodes if these were empty."""
    topology = problem.topology
    held = Room(topology, ((job, ()) for job in problem.running if job.caps and not job.must_leave))

    @cache
    def fits_the_up_nodes(shape: Shape) -> bool:
        return topology.up is topology.everywhere or fitting.might_fit(topology, shape, topology.has, topology.up.mask)

    first: dict[Budget | None, Job] = {}
    for job in problem.startable:
        leads = job.tier and job.budget and (job.budget not in first or job.ahead_of(first[job.budget]))
        if leads and not held.cap_in_the_way(job) and fits_the_up_nodes(job.shape):
            first[job.budget] = job
    return first


def _queued_at(job: Job, now: float) -> float:
    since = job.spec.queued_at or (None if job.spec.restarts else job.spec.submitted_at)
    return since.timestamp() if since else now


def _earned_in(job: Job, lookback: float) -> float:
    """The time in which its leaf's share pays for the job's `min_runtime`."""
    share = job.budget.fraction * job.shape.share.total if job.budget else 0.0
    asked = job.shape.amount * job.min_runtime
    return min(lookback, asked / share) if share else lookback * bool(asked)


def _spent(leaf: Budget | None) -> float:
    return leaf.used_gpu_hours / leaf.entitled_gpu_hours if leaf and leaf.entitled_gpu_hours else math.inf
