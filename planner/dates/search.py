"""Finding nodes and a date for one job: by the worth of what it would displace, with a small price on waiting."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpuplan.models import tuning
from gpuplan.models.problem.calendar import Reservation, out_of_the_way_at
from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.reservations import Access
from gpuplan.models.problem.resources import Mask
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.search.terms import Basis, Terms, narrowed
from gpuplan.planner.state.placement import Placement


class Offer(NamedTuple):
    """A date that could be promised."""

    reservation: Reservation
    displaced: list[Job]
    pays: bool
    """Whether the job is worth more than those."""


def later_terms(context: Context, job: Job, basis: Basis, gives_way: Callable[[Job], bool]) -> Terms:
    """A job that stops nobody waits for time limits, whoever has them."""
    if not job.preempts:
        return Terms(context.bases.ending, context.bases.ending.rate, waste=0, frees_caps=False)
    return narrowed(basis, gives_way, frees_caps=False)


def find_date(context: Context, job: Job, terms: Terms, closed: Mask | None) -> Offer | None:
    """A later date may run into a window or a booking, so the search is made again for the nodes open at that date."""
    state, calendar, now = context.state, context.problem.calendar, context.problem.now
    policy, date = context.problem.policy, now
    latest = round(now + max(policy.max_min_runtime, policy.max_notice), 6) if job.preempts else sys.float_info.max
    for _ in range(tuning.TRIES_ROUND_WINDOWS):
        mark, worth, access = state.mark(), state.worth, state.reservations.access_at(job, date)
        if closed is not None:
            access = access.only(state.topology.subset(closed), ~closed)
        if not context.placer.place(job, terms, access):
            return None
        nodes, pays, displaced = state.where[job], state.worth > worth, state.displaced_since(mark)
        sheltered = [other for other in displaced if other.budget is not job.budget and _is_sheltered(state, other)]
        state.undo(mark)
        offered = _date_for(state, job, nodes, displaced)
        if offered > now and sheltered and job.turn is None and job.preempts:
            offered = max(offered, _room_elsewhere_at(context, job, nodes, sheltered))
        if not now < offered <= latest:
            return None
        if calendar.open_to(job, offered).holds(nodes):
            return Offer(Reservation(offered, nodes), displaced, pays)
        date = max(date, offered)
    return None


def _is_sheltered(state: Placement, displaced: Job) -> bool:
    """Whether it starts within its share, or its leaf is below a floor without it."""
    return displaced.part is not None or state.is_missed(displaced)


def _room_elsewhere_at(context: Context, job: Job, nodes: Sequence[int], sheltered: list[Job]) -> float:
    """No date but a turn's takes another leaf below its floor, unless its jobs would fit elsewhere.

    Returns when they would: once the work outside any share that they would displace there is unprotected.
    """
    state, now = context.state, context.problem.now
    mark, elsewhere = state.mark(), ~state.topology.mask_of(nodes)
    for other in sheltered:
        state.lift(other)
    access = Access(object(), state.topology.up.mask & elsewhere & ~state.reservations.reserved)
    terms = narrowed(context.bases.later_outside_shares, lambda other: other not in sheltered)
    would = all(context.placer.place(other, terms, access) for other in widest_first(sheltered))
    date = max((out_of_the_way_at(other, job) for other in state.displaced_since(mark)), default=now)
    state.undo(mark)
    return date if would else math.inf


def _date_for(state: Placement, job: Job, nodes: Sequence[int], displaced: Iterable[Job]) -> float:
    """When the last job in the way can be gone, with its notice. Nothing that arrives on the nodes may outlast it."""
    now, displaced = state.problem.now, list(displaced)
    arrivals = [other for node in set(nodes) for other in state.on[node] if other in state.arrivals]
    date = max((out_of_the_way_at(other, job) for other in (*displaced, *arrivals)), default=now)
    return max([date, *(now + other.notice_left for other in displaced if job.preempts)]) if date > now else now
