"""Giving elastic jobs more segments: in free room, and in place of work that is worth less."""

from __future__ import annotations

import numpy as np

from gpuplan.models.problem.elastic import Growth
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.precedence import may_stop
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.terms import FREE, Terms, narrowed


def grow(context: Context, reclaim: bool = False) -> None:
    """The jobs whose next segment is worth most go first. A run that gains less than a resize costs stays as it is."""
    state = context.state
    jobs = {core: None for growth in context.problem.growth if (core := growth.sample.core) in state.where and core}

    def merit(job: PlannedJob) -> tuple[float, int, int]:
        sample = job.growth[0].sample
        return -state.tally.gain(sample) / sample.shape.weight, -job.priority, job.index

    for job in sorted(jobs, key=merit):
        mark, worth = state.mark(), state.worth
        for growth in job.growth:
            _add_segments(context, job, growth, reclaim)
        if state.worth <= worth and job.pieces and job.pieces.grow_cost:
            state.undo(mark)


def _add_segments(context: Context, job: PlannedJob, growth: Growth, reclaim: bool) -> None:
    state = context.state
    terms = _terms(context, growth.sample) if reclaim and growth.sample.tier else None
    for segment in growth.unplaced(state.where):
        if not (_in_free_room(context, job, segment) or (terms and _for_a_gain(context, job, segment, terms))):
            return


def _in_free_room(context: Context, job: PlannedJob, segment: PlannedJob) -> bool:
    """Beside the job's other instances if it can, at as many of the levels that it prefers as it can."""
    state, placer = context.state, context.placer
    preferred = segment.shape.roles[0].prefer_within
    for count in range(len(preferred), 0, -1) if job in state.where else ():
        values = state.topology.level(*preferred[:count])
        near = np.isin(values, values[state.by_role(job)[segment.position]])
        if placer.place(segment, FREE, state.access(segment).only(state.topology.subset(near), near)):
            return True
    return placer.place(segment)


def _for_a_gain(context: Context, job: PlannedJob, segment: PlannedJob, terms: Terms) -> bool:
    """The cost of the resize is left to the caller, as several segments may share it."""
    state = context.state
    price = context.placer.least_price(segment, terms.basis)
    if price is None or price >= state.tally.gain(segment):
        return False
    is_first = job.pieces and all(extra.running for extra in state.extras[job])
    mark, worth = state.mark(), state.worth - (job.pieces.grow_cost if job.pieces and is_first else 0)
    if context.start(segment, terms) and state.worth > worth:
        return True
    state.undo(mark)
    return False


def _terms(context: Context, segment: PlannedJob) -> Terms:
    """Lower classes give way, and other budgets' work that has no right."""
    state = context.state

    def gives_way(other: PlannedJob) -> bool:
        if other.tier > segment.tier or (other.tier == segment.tier and other.budget is segment.budget):
            return False
        if not other.running:
            return not (other.right or other.floors or other.turn is not None)
        return may_stop(segment, other) and not other.booked and state.is_beyond_its_share(other)

    return narrowed(context.bases.outside_shares if segment.preempts else context.bases.starts, gives_way)
