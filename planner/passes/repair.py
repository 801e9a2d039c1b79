"""The repair: from any placement in which the due jobs have started, to one that keeps every rule."""

from __future__ import annotations

from gpuplan.models import tuning
from gpuplan.models.problem.calendar import PromisedDate, outlasts
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.precedence import is_of_a_lower_class
from gpuplan.planner.compass.compaction import compact
from gpuplan.planner.passes import ties
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.grow import grow
from gpuplan.planner.passes.priority import serve_priorities, stop_the_lower_first
from gpuplan.planner.passes.restore import restore_victims, send_movers_home
from gpuplan.planner.passes.rights import serve_rights, serve_turns, start_due
from gpuplan.planner.search.terms import narrowed


def repair(context: Context) -> bool:
    """Each step does only what some rule asks for, and can give another something to do. Says whether they agree."""
    state = context.state
    ties.oldest_first(context)
    ties.wait_for_no_exit(context)
    ties.gather_arrivals(context)
    for rounds in range(2 * tuning.REPAIR_ROUNDS):
        mark = state.mark()
        send_movers_home(context)
        restore_victims(context)
        if rounds < tuning.REPAIR_ROUNDS:
            stop_the_lower_first(state)
            serve_rights(context)
            serve_priorities(context)
        _fill(context)
        if rounds < tuning.REPAIR_ROUNDS:
            serve_turns(context, Tier.OVER_BUDGET)
        grow(context)
        _keep_dates(context)
        _restart_due_jobs(context)
        if (
            state.mark() == mark
            and not _free_reserved_nodes(context)
            and (rounds >= tuning.REPAIR_ROUNDS or not compact(state))
        ):
            return rounds < tuning.REPAIR_ROUNDS
    return False


def _fill(context: Context) -> None:
    """The rules `no_idle_room` and `funded_first`: start whatever still fits."""
    state = context.state
    yielding = [job for job in state.where if job.tier is not Tier.FUNDED and state.yields(job)]
    idle = state.pools.free_gpus
    largest = idle + sum(job.gpus for job in yielding)
    for job in context.queue(lambda job: job.gpus <= (largest if job.tier is Tier.FUNDED else idle)):

        def gives_way(other: PlannedJob, job: PlannedJob = job) -> bool:
            return is_of_a_lower_class(other, job)

        if not context.start(job) and job.tier is Tier.FUNDED and not job.running and yielding:
            context.start(job, narrowed(context.bases.unfunded, gives_way))


def _keep_dates(context: Context) -> None:
    """A job that loses its early start has its date back, and whatever would outlast that leaves its nodes."""
    state = context.state
    for job, (date, nodes) in context.problem.promised.items():
        if not state.holds[job.index] and job not in state.reservations.of:
            state.reservations.make(job, PromisedDate(date, nodes))
            arrivals = {other: None for node in nodes for other in state.on[node] if other in state.arrivals}
            for other in arrivals:
                if other in state.arrivals and outlasts(other, job, date):
                    mark = state.mark()
                    state.lift(other)
                    if other.running and not (not other.must_leave and context.placer.go_home(other, _if_a_start)):
                        state.undo(mark)


def _restart_due_jobs(context: Context) -> None:
    """If one has lost other room that it had taken, all go back to their own nodes, which is sure to work."""
    state = context.state
    if not all(job in state.where for job in context.problem.due):
        there = (job for date in context.problem.due.values() for node in date.nodes for job in state.on[node])
        for job in dict.fromkeys([*context.problem.due, *there]):
            if job in state.where and not job.running:
                state.lift(job)
        start_due(context)


def _if_a_start(job: PlannedJob) -> float | None:
    return None if job.running else 0.0


def _free_reserved_nodes(context: Context) -> bool:
    """Those of the jobs that start before their dates. Until now they were held, in case a start was undone."""
    state = context.state
    early = [job for job in state.reservations if state.holds[job.index]]
    for job in early:
        state.reservations.drop(job)
    return bool(early)
