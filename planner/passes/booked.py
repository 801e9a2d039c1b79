"""The rule `booking`: in a booking, its budget's jobs take its nodes from any unprotected job of another."""

from __future__ import annotations

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.precedence import Right
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.terms import FREE, narrowed


def serve_bookings(context: Context) -> None:
    if not context.problem.booked:
        return
    calendar = context.problem.calendar
    for job in context.queue(context.problem.booked.__contains__):
        begun = (claim.holder for claim in calendar.bookings_of(job.budget) if claim.start <= context.problem.now)
        for holder in dict.fromkeys(begun):
            if holder and _start(context, context.problem.booked[job], holder):
                break


def _start(context: Context, job: Job, holder: Budget) -> bool:
    state, placer, nodes = context.state, context.placer, context.problem.calendar.booked_for(holder)

    def of_another(other: Job) -> bool:
        return other.budget is None or holder not in other.budget.path

    for terms in (FREE, narrowed(context.bases.anything if job.preempts else context.bases.starts, of_another)):
        mark = state.mark()
        if placer.place(job, terms, placer.access(job, terms).only(nodes, nodes.mask)):
            state.grant(job, Right.BOOKING)
            placer.save_victims(mark, job)
            state.settle(mark, job)
            return True
    return False
