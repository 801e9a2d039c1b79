"""Each leaf's first in line, and when its turn comes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from datetime import datetime

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, Right, Shape, Tier
from gpuplan.models.problem.room import Room


def set_turns(problem: Problem, special: Sequence[PlannedJob], fits_the_up_nodes: Callable[[Shape], bool]) -> None:
    """Expedited jobs, which are `special`, are served first; the others by `turn_at`, then the leaf furthest behind."""
    now, policy = problem.now, problem.policy
    first_in_line = _first_in_line(problem, fits_the_up_nodes)
    last_start = _last_starts(problem, first_in_line)
    for job in first_in_line.values():
        since = max(_queued_at(job, now), last_start[job].timestamp() if job in last_start else -math.inf)
        job.turn_at = round(since + max(policy.patience, _earned_in(job, policy.lookback)), 6)
    expedited = [job for job in special if job.spec.expedite and not job.running and job.ready and job.possible]
    for job in expedited:
        job.turn_at = min(now, _queued_at(job, now))
    come = {job for job in (*first_in_line.values(), *expedited) if job.turn_at is not None and job.turn_at <= now}
    problem.turns = sorted(come, key=lambda job: (not job.spec.expedite, job.turn_at, _spent(job.budget), job.index))
    for place, job in enumerate(problem.turns):
        job.turn = place
        if job.tier is Tier.FUNDED:
            job.right = max(job.right, Right.TURN)


def _first_in_line(
    problem: Problem, fits_the_up_nodes: Callable[[Shape], bool]
) -> dict[PlannedBudget | None, PlannedJob]:
    """Among the jobs that are ready, within their caps, and would fit the `up` nodes if these were empty."""
    held = Room(problem.topology, [(job, ()) for job in problem.running if job.caps and not job.must_leave])
    first: dict[PlannedBudget | None, PlannedJob] = {}
    for job in problem.startable:
        leader = first.get(job.budget)
        # The jobs come by age, so one that stands as the leader does passes it only by priority.
        if leader and job.priority <= leader.priority and job.standing == leader.standing:
            continue
        leads = job.tier and job.budget and (leader is None or job.ahead_of(leader))
        if leads and not held.cap_in_the_way(job) and fits_the_up_nodes(job.shape):
            first[job.budget] = job
    return first


def _last_starts(problem: Problem, first_in_line: dict[PlannedBudget | None, PlannedJob]) -> dict[PlannedJob, datetime]:
    """For a first in line, the last start among the running jobs that are ahead of it."""
    last: dict[PlannedJob, datetime] = {}
    for job in problem.running:
        first = first_in_line.get(job.budget)
        if first and job.tier and not job.stopping and job.ahead_of(first) and (run := job.spec.run):
            started = run.started_at
            if started > last.setdefault(first, started):
                last[first] = started
    return last


def _queued_at(job: PlannedJob, now: float) -> float:
    """A job that has run before, and does not say when it came back, is taken to have just done so."""
    since = job.spec.queued_at or (None if job.spec.restarts else job.spec.submitted_at)
    return since.timestamp() if since else now


def _earned_in(job: PlannedJob, lookback: float) -> float:
    """The time in which its leaf's share pays for the job's `min_runtime`."""
    share = job.budget.fraction * job.shape.share.total if job.budget else 0.0
    asked = job.shape.amount * job.min_runtime
    return min(lookback, asked / share) if share else lookback * bool(asked)


def _spent(leaf: PlannedBudget | None) -> float:
    """The part of its entitlement that a leaf has used."""
    return leaf.used_gpu_hours / leaf.entitled_gpu_hours if leaf and leaf.entitled_gpu_hours else math.inf
