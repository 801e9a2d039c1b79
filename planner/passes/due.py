"""Starting the jobs whose date has come."""

from __future__ import annotations

from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.precedence import Right
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.terms import FREE, Terms


def start_due(context: Context) -> None:
    """On its reserved nodes, which is sure to work, unless others cost less."""
    state, placer, basis = context.state, context.placer, context.bases.anything

    def rate(other: Job) -> float | None:
        """Those who were warned go first, and last those whose notice would make the job late."""
        price = basis.rate(other) if basis.rate else None
        return price and price * (1e-9 if other.warned else 1e4 if other.notice_left else 1)

    displaced = {}
    for job, reservation in context.problem.due.items():
        mark = state.mark()
        if not placer.place_on(job, reservation.nodes, Terms(basis, rate)):
            raise RuntimeError(f"the nodes reserved for {job.id} cannot be cleared, which is a bug in gpuplan")
        state.grant(job, Right.DATE)
        displaced[job] = state.displaced_since(mark)
    for job, victims in displaced.items():
        if any(victim not in state.where for victim in victims):
            _seek_cheaper(context, job, victims, Terms(basis, basis.rate))


def _seek_cheaper(context: Context, job: Job, victims: list[Job], terms: Terms) -> None:
    """Other victims will do only if none of them has notice still to serve, or is within its share."""
    state, placer = context.state, context.placer
    mark, worth = state.mark(), state.worth
    state.lift(job)
    for victim in victims:
        if victim not in state.where:
            placer.go_home(victim, lambda _: None)
    placed = placer.place(job, FREE) or placer.place(job, terms)
    others = [other for other in state.displaced_since(mark) if other.notice_left or other.within_share]
    if not placed or others or state.worth <= worth:
        state.undo(mark)
