"""Promising a date to a job that only protection, or where nobody is stopped a time limit, keeps out."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.calendar import Reservation, out_of_the_way_at
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import outranks
from gpuplan.models.problem.resources import fits, minus
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.search.terms import Basis, Terms, narrowed
from gpuplan.planner.state.placement import Placement
from gpuplan.planner.state.reservations import Access

MOST_OPEN = 8
"""While so many reservations are open, only a turn or a share gets a new one."""
_MOST_OPEN_BY_CHOICE = 1
"""For a job that would fit now at too high a price. They are many, and each date holds nodes and forces victims."""
_LONG_QUEUE = 8
"""A date from time limits can idle its nodes for a day. With more jobs waiting, only starving ones get it by target."""
_TRIES_ROUND_WINDOWS = 4


class Offer(NamedTuple):
    """A date that could be promised."""

    reservation: Reservation
    pays: bool
    """Whether the job is worth more than those that it would displace."""


def later_terms(context: Context, job: Job, basis: Basis, gives_way: Callable[[Job], bool]) -> Terms:
    """A job that stops nobody waits for time limits, whoever has them."""
    if not job.preempts:
        return Terms(context.bases.ending, context.bases.ending.rate, waste=0, frees_caps=False)
    return narrowed(basis, gives_way, frees_caps=False)


def within_caps(state: Placement, job: Job) -> bool:
    """Beside all that is held and promised."""
    return all(state.capped[cap] + state.reservations.capped[cap] + amount <= cap.most for cap, amount in job.caps)


def find_date(context: Context, job: Job, terms: Terms) -> Offer | None:
    """A later date may run into a window or a booking, so the search is made again for the nodes open at that date."""
    state, calendar, now = context.state, context.problem.calendar, context.problem.now
    policy, date = context.problem.policy, now
    latest = round(now + max(policy.max_min_runtime, policy.max_notice), 6) if job.preempts else sys.float_info.max
    for _ in range(_TRIES_ROUND_WINDOWS):
        mark, worth = state.mark(), state.worth
        if not context.placer.place(job, terms, _reservable(context, job, date)):
            return None
        nodes, pays, displaced = state.where[job], state.worth > worth, state.displaced_since(mark)
        state.undo(mark)
        offered = _date_for(state, job, nodes, displaced)
        if offered > now:
            offered = max(offered, _room_elsewhere_at(context, job, nodes, displaced))
        if not now < offered <= latest:
            return None
        if calendar.open_to(job, offered).holds(nodes):
            return Offer(Reservation(offered, nodes), pays)
        date = max(date, offered)
    return None


def _reservable(context: Context, job: Job, date: float) -> Access:
    access, kept = context.state.reservations.access_at(job, date), context.kept_for_turns
    return access if kept is None else access.only(context.state.topology.subset(kept), ~kept)


def _room_elsewhere_at(context: Context, job: Job, nodes: Sequence[int], displaced: list[Job]) -> float:
    """No date but a turn's takes the room of another budget's job within its share, unless that would fit elsewhere.

    Returns when it would: once the work outside any share that it would displace there is unprotected.
    """
    state, now = context.state, context.problem.now
    sheltered = [other for other in displaced if context.bases.within_share(other) and other.budget is not job.budget]
    if not sheltered or job.turn is not None or not job.preempts:
        return now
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
    now, reserved = state.problem.now, set(nodes)
    arrivals = [other for node in reserved for other in state.on[node] if other in state.arrivals]
    # Another engine may leave a mover, or a victim, where it runs.
    gone = [
        other for other in (*state.arrivals, *state.victims) if other.running and not reserved.isdisjoint(other.home)
    ]
    displaced = list(displaced)
    date = max((out_of_the_way_at(other, job) for other in (*displaced, *arrivals, *gone)), default=now)
    return max([date, *(now + other.notice_left for other in displaced if job.preempts)]) if date > now else now


class Deserving:
    """Dates for funded jobs whose budgets' targets have room for them."""

    def __init__(self, context: Context) -> None:
        self._context, self._state = context, context.state
        self._hopeless = Refusals()

    def deserves(self, job: Job) -> bool:
        """Its budget's target has room for half of it beside what is held and promised."""
        state, leaf = self._state, job.budget
        if job.tier is not Tier.FUNDED or job.running or leaf is None or job.curve is None:
            return False
        if len(state.reservations.of) >= MOST_OPEN or job in state.reservations.of:
            return False
        if not within_caps(state, job):
            return False
        if not job.preempts and len(state.problem.startable) > _LONG_QUEUE:
            return _is_starving(state.problem, job, leaf)
        promised = sum(other.gpus for other in state.reservations.by_leaf.get(leaf, ()))
        return 2 * (leaf.target_gpus - state.tally.held[job.curve] - promised) >= job.gpus

    def consider(self, job: Job) -> None:
        """Promise a date to a job that could not start, if it deserves one."""
        context, state, own = self._context, self._state, (job.budget, job.preempts)
        if not self.deserves(job):
            return
        fits_now = job.preempts and context.placer.might_fit(job, context.bases.reclaimable)
        if fits_now and len(state.reservations.of) >= _MOST_OPEN_BY_CHOICE:
            return
        if self._hopeless.cover(job.preempts, job) or self._hopeless.cover(own, job):
            return
        overestimates = context.placer.tables.overestimates

        def gives_way(other: Job) -> bool:
            return not outranks(other, job)

        # A job that would fit now, and is not worth even its cheapest victims, is kept out by fair share.
        offer = find_date(context, job, later_terms(context, job, context.bases.later, gives_way))
        if offer and (offer.pays or not fits_now):
            state.reservations.make(job, offer.reservation)
        else:
            self._hopeless.add(job.preempts if context.placer.tables.overestimates == overestimates else own, job)


def _is_starving(problem: Problem, job: Job, leaf: Budget) -> bool:
    """Whether it is first in line, and its leaf has had next to nothing."""
    return job.turn_at is not None and leaf.used_gpu_hours <= problem.policy.margin * leaf.entitled_gpu_hours


def reserve_for_the_rest(context: Context) -> None:
    """Jobs that were tried early may since have been shut out by later starts."""
    state, deserving = context.state, Deserving(context)
    if len(state.reservations.of) < MOST_OPEN and state.arrivals:
        for job in context.queue(deserving.deserves):
            deserving.consider(job)


def bring_dates_forward(state: Placement) -> None:
    """A new date may have been set by a start that the final plan does not make."""
    now = state.problem.now
    for job, (start_by, nodes) in list(state.reservations.of.items()):
        if job in state.problem.promised:
            continue
        date = now
        for node, load in job.shape.loads(nodes).items():
            room = state.topology.nodes[node].has
            for other, taken in sorted(
                state.on[node].items(), key=lambda pair: -_gone_at(state, pair[0], job, start_by)
            ):
                room = minus(room, taken)
                gone_at = _gone_at(state, other, job, start_by)
                if other in state.arrivals or not fits(load, room):
                    date = max(date, gone_at)
        if now < date < start_by:
            state.reservations.make(job, Reservation(date, nodes))


def _gone_at(state: Placement, other: Job, holder: Job, start_by: float) -> float:
    """A job within its share, or of the holder's own leaf, is not taken to leave any sooner than was promised."""
    if holder.preempts and other.running and (other.within_share or other.budget is holder.budget):
        return max(start_by, out_of_the_way_at(other, holder))
    return max(out_of_the_way_at(other, holder), state.problem.now + other.notice_left)
