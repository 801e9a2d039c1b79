"""Choices that the objective is blind to: which of like jobs starts, and where."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from itertools import takewhile

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import Job, Right
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.state.placement import Placement


def oldest_first(context: Context) -> None:
    """Among a budget's jobs of one size and priority, hand the room of the youngest start to the oldest that waits."""
    state = context.state

    def likeness(job: Job) -> Hashable:
        return (
            job.budget,
            job.gpus,
            job.shape.instances,
            job.shape.share,
            job.priority,
            job.worth,
            job.tier,
            job.user,
            job.part,
            job.floors,
        )

    started: defaultdict[Hashable, list[Job]] = defaultdict(list)
    for job in sorted(state.arrivals, key=lambda job: -job.index):
        if not job.running and job.right <= Right.SHARE and job.turn is None and job not in state.reservations.of:
            started[likeness(job)].append(job)
    youngest = max((jobs[0].index for jobs in started.values()), default=0)
    for job in takewhile(lambda job: job.index < youngest, state.problem.startable):
        if state.holds[job.index] or job in state.reservations.of:
            continue
        younger = started.get(likeness(job), [])
        for other in younger[: tuning.TRIES]:
            if other.index < job.index:
                break
            if (job.preempts or not other.preempts) and _exchange(state, other, job):
                younger.remove(other)
                break


def _exchange(state: Placement, start: Job, job: Job) -> bool:
    """Put a waiting job in the place of a start."""
    mark, nodes = state.mark(), state.where[start]
    state.lift(start)
    if state.cap_in_the_way(job) or not state.accepts(job, nodes):
        state.undo(mark)
        return False
    state.put(job, nodes)
    return True


def gather_arrivals(context: Context) -> None:
    """`prefer_within`: a job that was given the cheapest room is laid out again in all that is now free."""
    state = context.state
    for job in widest_first(job for job in state.arrivals if job.shape.prefers and state.shiftable(job)):
        spread, mark, excess = _spread(state, job), state.mark(), state.pools.excess()
        if max(spread) > 1:
            state.lift(job)
            if not context.placer.place(job) or _spread(state, job) >= spread or state.pools.excess() > excess:
                state.undo(mark)


def _spread(state: Placement, job: Job) -> list[int]:
    nodes, span = state.where[job], state.topology.span
    spans = [span(nodes, key) for key in job.shape.prefer_within]
    return spans + [span(part, key) for role, part in job.shape.by_role(nodes) for key in role.prefer_within]
