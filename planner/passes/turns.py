"""The rule `turn`: a job whose turn has come starts, or gets a date, whatever the work in its way is worth."""

from __future__ import annotations

from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right, turn_takes
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.dates import find_date, later_terms, within_caps
from gpuplan.planner.search.terms import narrowed


def serve_turns(context: Context, tier: Tier) -> None:
    """Those of one class. An over-budget turn comes after all funded work, and gets no date."""
    state = context.state
    if tier is Tier.FUNDED:
        context.kept_for_turns = None
    for job in context.problem.turns:
        if job.tier is not tier:
            continue
        if job in state.where and state.rights.get(job, 0) < Right.TURN:
            state.grant(job, Right.TURN)
        if state.holds[job.index] or _start(context, job):
            continue
        if tier is Tier.FUNDED and job not in state.reservations.of and within_caps(state, job):
            _promise(context, job)


def _start(context: Context, job: Job) -> bool:
    def gives_way(other: Job) -> bool:
        earlier = other.tier >= job.tier and other.turn is not None and job.turn is not None and other.turn < job.turn
        return turn_takes(job, other) and not earlier

    bases = context.bases
    basis = bases.starts if not job.preempts else bases.anything if job.tier is Tier.FUNDED else bases.unfunded
    return context.start_in_free_room(job, Right.TURN) or context.start(job, narrowed(basis, gives_way), Right.TURN)


def _promise(context: Context, job: Job) -> None:
    """If only others' dates are in its way, its nodes take no more, so that it gets the next."""
    state = context.state
    terms = later_terms(context, job, context.bases.later, lambda other: turn_takes(job, other))
    if offer := find_date(context, job, terms):
        state.reservations.make(job, offer.reservation)
        return
    mark, access = state.mark(), state.reservations.access_at(job, context.problem.now)
    any_node = access._replace(key=(access.key, "reserved too"), mask=context.problem.calendar.open_to(job).mask)
    if state.reservations.of and context.placer.place(job, terms, any_node):
        state.undo(mark)
        for role in job.shape.roles:
            kept = context.kept_for_turns
            context.kept_for_turns = role.nodes.mask if kept is None else kept | role.nodes.mask
