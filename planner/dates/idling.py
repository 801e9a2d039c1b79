"""Dates from time limits. Their nodes stand idle from the end of their last job, but for what ends in time."""

from __future__ import annotations

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem import fitting
from gpuplan.models.problem.calendar import PromisedDate, gone_by
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import Floats, Mask
from gpuplan.planner.state.placement import Placement


def idling_least(state: Placement, job: PlannedJob, soonest: PromisedDate, closed: Mask | None) -> PromisedDate:
    """While many wait, the end of a large job can be worth waiting for: it hands on its room in one piece."""
    later = [other for other in state.where if soonest.start_by < other.ends < np.inf and other.running]
    later.sort(key=lambda other: (-min(other.gpus, job.gpus), other.ends))
    tries = tuning.LATER_TRIES if len(state.problem.startable) > tuning.LONG_QUEUE else 0
    best, least = _busiest(state, job, soonest, closed)
    for date in dict.fromkeys(other.ends for other in later[:tries]):
        cleared, usable, idle = _at(state, job, date, closed)
        if nodes := fitting.find(state.topology, job.shape, cleared, usable, idle):
            cost = idle[list(nodes)].mean() + tuning.WAITING * (date - soonest.start_by)
            if cost < least:
                best, least = PromisedDate(date, nodes), cost
    return best


def busiest_nodes(state: Placement, job: PlannedJob, date: PromisedDate, closed: Mask | None) -> PromisedDate:
    """The same date, on the nodes that are at work the longest. That leaves idle ones to long jobs."""
    return _busiest(state, job, date, closed)[0]


def _busiest(state: Placement, job: PlannedJob, date: PromisedDate, closed: Mask | None) -> tuple[PromisedDate, float]:
    """With the mean time for which its nodes would idle."""
    cleared, usable, idle = _at(state, job, date.start_by, closed)
    nodes = fitting.find(state.topology, job.shape, cleared, usable, idle)
    if nodes and idle[list(nodes)].sum() < idle[list(date.nodes)].sum():
        date = date._replace(nodes=nodes)
    return date, idle[list(date.nodes)].mean()


def _at(state: Placement, job: PlannedJob, date: float, closed: Mask | None) -> tuple[Floats, Mask, Floats]:
    """Each node's room at a date, whether it could be promised, and for how long it would be idle by then."""
    cleared, idle = state.as_array(), np.full(len(state.left), date - state.problem.now)
    usable = state.reservations.access_at(job, date, closed).mask
    for other, nodes in state.where.items():
        if (gone_by(other, stoppable=False) if other in state.arrivals else other.ends) <= date:
            for node, load in other.shape.loads(nodes).items():
                cleared[:, node] += load
                idle[node] = min(idle[node], date - other.ends)
        elif other in state.arrivals:
            usable[list(nodes)] = False
    return cleared, usable, idle
