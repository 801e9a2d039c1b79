"""The rules `funded_first` and `no_idle_room`: start whatever still fits."""

from __future__ import annotations

from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right, gives_way_to_funded
from gpuplan.planner.compass.compaction import compact
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.terms import FREE, Terms, narrowed


def fill(context: Context, hold_back: bool = False) -> None:
    """With `hold_back`, a job is left waiting if its start would take a pool further past what is allowed."""
    state = context.state
    yielding = [job for job in state.where if job.tier is not Tier.FUNDED and state.yields(job)]
    idle = state.pools.free_gpus
    largest = idle + sum(job.gpus for job in yielding)
    for job in context.queue(lambda job: job.gpus <= (largest if job.tier is Tier.FUNDED else idle)):
        if _start(context, job, FREE, hold_back) or job.tier is not Tier.FUNDED or job.running or not yielding:
            continue

        def gives_way(other: Job, job: Job = job) -> bool:
            return gives_way_to_funded(other, job) and (job.preempts or not other.running)

        _start(context, job, narrowed(context.bases.unfunded, gives_way), hold_back)


def _start(context: Context, job: Job, terms: Terms, hold_back: bool) -> bool:
    state = context.state
    mark, worth = state.mark(), state.worth
    excess = state.pools.excess(context.allowed) if hold_back else 0
    if not context.placer.place(job, terms):
        return False
    context.placer.save_victims(mark, job)
    if hold_back:
        compact(state, context.allowed)
        if state.pools.excess(context.allowed) > excess:
            state.undo(mark)
            return False
    state.settle(mark, job, Right.FUNDED_FIRST if state.worth <= worth else None)
    return True
