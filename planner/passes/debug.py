"""The head start of debug jobs."""

from __future__ import annotations

from collections import Counter

from gpuplan.models.objective import scale
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import DEBUG_JOB_GPUS, Job, Tier
from gpuplan.models.problem.precedence import Right, may_stop
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.terms import Basis, narrowed


def serve_debug_jobs(context: Context) -> None:
    """While their leaves' assurance is above 0, and within the allowance of every budget above them."""
    state = context.state
    waiting = [job for job in context.problem.startable if job.debug and job.budget and job.budget.assurance]
    started: Counter[Budget] = Counter()
    for job in sorted(
        waiting,
        key=lambda job: (state.rights.get(job) is not Right.DEBUG, -_lag(job), job.standing, -job.priority, job.index),
    ):
        path = list(job.budget.path) if job.budget else []
        gpus = max(1, job.gpus)
        if job.tier is not Tier.FUNDED or any(started[budget] + gpus > budget.debug_room for budget in path):
            continue
        if job in state.where:
            if state.rights.get(job, 0) < Right.DEBUG:
                state.grant(job, Right.DEBUG)
        elif state.holds[job.index] or not _start(context, job):
            continue
        started.update(dict.fromkeys(path, gpus))


def spare_jobs_within_shares(context: Context) -> None:
    """Later passes can turn up another victim for a debug job. The one within its share then gets its room back."""
    state = context.state
    for victim in sorted((job for job in state.victims if job.within_share), key=lambda job: job.index):
        takers = {job for node in victim.home for job in state.on[node] if job in state.arrivals}
        if len(takers) != 1 or victim not in state.victims:
            continue
        (taker,) = takers
        if state.rights.get(taker) is not Right.DEBUG:
            continue
        mark = state.mark()
        state.lift(taker)
        if not (
            context.placer.reprieve(victim)
            and (context.start(taker, right=Right.DEBUG) or _displace(context, taker, context.bases.outside_shares))
        ):
            state.undo(mark)


def _lag(job: Job) -> float:
    return job.budget.lag if job.budget else 0.0


def _start(context: Context, job: Job) -> bool:
    """A job within its share gives way only if no other victim will do."""
    if context.start_in_free_room(job, Right.DEBUG):
        return True
    bases = (context.bases.outside_shares, context.bases.anything) if job.preempts else (context.bases.starts,)
    return any(_displace(context, job, basis) for basis in bases)


def _displace(context: Context, job: Job, basis: Basis) -> bool:
    """It may cost `weights.debug` for each GPU of the largest debug job, so that a smaller one never waits longer."""
    state, weights = context.state, context.problem.policy.weights

    def gives_way(other: Job) -> bool:
        return may_stop(job, other, head_start=True) if other.running else state.rights.get(other, 0) < Right.DEBUG

    mark, worth = state.mark(), state.worth
    if not context.placer.place(job, narrowed(basis, gives_way)._replace(waste=1)):
        return False
    context.placer.save_victims(mark, job)
    if state.worth + weights.debug * scale(weights, True) * DEBUG_JOB_GPUS <= worth:
        state.undo(mark)
        return False
    state.settle(mark, job, Right.DEBUG)
    return True
