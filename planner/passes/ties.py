"""Choices that the objective is blind to: which of like jobs starts, and where."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain, islice, takewhile

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob, Right
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.layout import Layout
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.search.terms import FREE
from gpuplan.planner.state.placement import Placement


def oldest_first(context: Context) -> None:
    """Among a budget's jobs of one size and priority, hand the room of the youngest start to the oldest that waits."""
    state = context.state

    def likeness(job: PlannedJob) -> Hashable:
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

    started: defaultdict[Hashable, list[PlannedJob]] = defaultdict(list)
    for job in sorted(state.arrivals, key=lambda job: -job.index):
        has_a_right = job.right > Right.SHARE or job.turn is not None or job in state.reservations.of
        if not (job.running or job.core or has_a_right or state.extras.get(job)):
            started[likeness(job)].append(job)
    youngest = max((jobs[0].index for jobs in started.values()), default=0)
    sizes = {(jobs[0].budget, jobs[0].gpus) for jobs in started.values()}
    for job in takewhile(lambda job: job.index < youngest, state.problem.startable):
        if (job.budget, job.gpus) not in sizes or state.holds[job.index] or job in state.reservations.of:
            continue
        younger = started.get(likeness(job), [])
        for other in younger[: tuning.TRIES]:
            if other.index < job.index:
                break
            if (job.preempts or not other.preempts) and _exchange(state, other, job):
                younger.remove(other)
                break


def _exchange(state: Placement, start: PlannedJob, job: PlannedJob) -> bool:
    """Put a waiting job in the place of a start."""
    mark, nodes = state.mark(), state.where[start]
    state.lift(start)
    if state.cap_in_the_way(job) or not state.accepts(job, nodes):
        state.undo(mark)
        return False
    state.put(job, nodes)
    return True


def wait_for_no_exit(context: Context) -> None:
    """A due job whose victims are still exiting takes other room, if some is free already."""
    state, problem = context.state, context.problem
    due = [job for job in problem.due if job in state.where and not (job.core or state.extras.get(job))]
    exiting = (job for job in problem.running if job.spec.run and job.spec.run.stopping) if due else ()
    loads = [entry for job in exiting for entry in job.shape.loads(job.home).items()]
    for node, load in loads:
        state.hold(node, load)
    for job in widest_first(due) if loads else ():
        if any(min(state.left[node]) < 0 for node in state.where[job]):
            mark, worth = state.mark(), state.worth
            state.lift(job)
            if not context.placer.place(job) or state.worth < worth:
                state.undo(mark)
    for node, load in loads:
        state.hold(node, load, -1)


def gather_arrivals(context: Context) -> None:
    """`prefer_within`: a job that was given the cheapest room is laid out again in all that is now free."""
    state = context.state
    arrivals = (job for job in state.arrivals if job.shape.prefers and not job.core)
    for job in widest_first(arrivals):
        spread, mark, excess = _spread(state, job), state.mark(), state.pools.excess()
        if max(spread) > 1 and (
            not _lay_again(context, job) or _spread(state, job) >= spread or state.pools.excess() > excess
        ):
            state.undo(mark)


def _lay_again(context: Context, job: PlannedJob) -> bool:
    """An elastic start is laid out as one rigid job of its size."""
    state = context.state
    extras, sizes = list(state.extras.get(job, ())), list(map(len, state.by_role(job)))
    state.lift(job)
    if not extras:
        return context.placer.place(job)
    roles = tuple(replace(role, instances=size) for role, size in zip(job.shape.roles, sizes, strict=True))
    gpus = sum(role.gpus * role.instances for role in roles)
    rigid = replace(job, shape=replace(job.shape, roles=roles, instances=sum(sizes), gpus=gpus))
    usable = np.all([state.reservations.access(each).mask for each in (job, *extras)], axis=0)
    if not (nodes := Layout(context.placer.tables, rigid, FREE).find(usable)):
        return False
    parts = [iter(part) for _, part in rigid.shape.by_role(nodes)]
    state.put(
        job, [node for role, part in zip(job.shape.roles, parts, strict=True) for node in islice(part, role.instances)]
    )
    for extra in extras:
        state.put(extra, list(islice(parts[extra.position], extra.shape.instances)))
    return True


def _spread(state: Placement, job: PlannedJob) -> list[int]:
    held, span = state.by_role(job), state.topology.span
    spans = [span(list(chain(*held)), key) for key in job.shape.prefer_within]
    return spans + [
        span(part, key) for role, part in zip(job.shape.roles, held, strict=True) for key in role.prefer_within
    ]
