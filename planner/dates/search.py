"""Finding nodes and a date for one job: by the worth of what it would displace, with a small price on waiting."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from gpuplan.models import tuning
from gpuplan.models.objective import scale
from gpuplan.models.problem.calendar import GRACE, PromisedDate, gone_by, out_of_the_way_at
from gpuplan.models.problem.checkpoints import LONGEST_WAIT
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.reservations import Access
from gpuplan.models.problem.resources import Mask
from gpuplan.planner.dates.idling import idling_least
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.search.terms import Basis, Terms, narrowed
from gpuplan.planner.state.placement import Placement


class Offer(NamedTuple):
    """A date that could be promised."""

    reservation: PromisedDate
    displaced: list[PlannedJob]
    pays: bool
    """Whether the job is worth more than those."""


def later_terms(context: Context, job: PlannedJob, basis: Basis, gives_way: Callable[[PlannedJob], bool]) -> Terms:
    """A job that stops nobody waits for time limits, whoever has them."""
    if not job.preempts:
        return Terms(context.bases.ending, context.bases.ending.rate, waste=0, frees_caps=False)
    return narrowed(basis, gives_way, frees_caps=False)


def find_date(context: Context, job: PlannedJob, terms: Terms, closed: Mask | None) -> Offer | None:
    """The soonest on the cheapest room, or up to an hour later if the victims then lose less."""
    soonest = _offer(context, job, terms, closed)
    if soonest is None or soonest.reservation.start_by <= context.problem.now:
        return None
    if not job.preempts:
        return soonest._replace(reservation=idling_least(context.state, job, soonest.reservation, closed))
    latest = soonest.reservation.start_by + LONGEST_WAIT
    return _on_a_checkpoint(context, job, terms, closed, soonest, latest) or soonest


def find_checkpoint(context: Context, job: PlannedJob, terms: Terms, closed: Mask | None) -> Offer | None:
    """For a job that could start now: a date within the hour that is worth waiting for."""
    at_once = _offer(context, job, terms, closed)
    return at_once and _on_a_checkpoint(context, job, terms, closed, at_once, context.problem.now + LONGEST_WAIT)


def _offer(context: Context, job: PlannedJob, terms: Terms, closed: Mask | None, date: float = 0.0) -> Offer | None:
    """From `date` on. A later one may run into a window or a booking, so the search is made again for the nodes that
    are open then."""
    state, calendar, now = context.state, context.problem.calendar, context.problem.now
    policy, earliest = context.problem.policy, max(date, now)
    latest = (
        round(now + policy.max_min_runtime + 2 * policy.max_notice + GRACE, 6) if job.preempts else sys.float_info.max
    )
    date = earliest
    for _ in range(tuning.TRIES_ROUND_WINDOWS):
        mark, worth, access = state.mark(), state.worth, state.reservations.access_at(job, date, closed)
        if not context.placer.place(job, terms, access):
            return None
        nodes, displaced = state.where[job], state.displaced_since(mark)
        pays = state.worth + sum(other.untimely_cost for other in displaced) > worth
        sheltered = [other for other in displaced if other.budget is not job.budget and _is_sheltered(state, other)]
        state.undo(mark)
        offered = max(earliest, _date_for(state, job, nodes, displaced))
        if offered > now and sheltered and job.turn is None and job.preempts:
            offered = max(offered, _room_elsewhere_at(context, job, nodes, sheltered))
        if offered > max(latest, earliest):
            return None
        if calendar.open_to(job, offered).holds(nodes):
            return Offer(PromisedDate(offered, nodes), displaced, pays)
        date = max(date, offered)
    return None


def _on_a_checkpoint(
    context: Context, job: PlannedJob, terms: Terms, closed: Mask | None, soonest: Offer, latest: float
) -> Offer | None:
    """The date, nodes and victims that lose the least, if they beat `soonest`.

    The dates tried are the next checkpoints of its largest victims, and of the largest others that could give way.
    """
    rate, first = terms.rate, soonest.reservation.start_by
    if not (rate and job.preempts and not job.debug and any(other.period for other in soonest.displaced)):
        return None
    first = max([first, *(context.problem.now + other.notice_left for other in soonest.displaced)])
    others = [other for other in context.state.where if other.period and other.gpus <= 2 * job.gpus]
    others = [other for other in others if rate(other) is not None]
    dates: dict[float, None] = {}
    for victims in (soonest.displaced, others):
        largest = sorted(victims, key=lambda other: (-other.gpus, other.index))
        times = (other.saves.next_from(max(first, other.until)) for other in largest if other.saves)
        dates |= dict.fromkeys(islice((at for at in times if first < at <= latest), tuning.LATER_TRIES))

    def hours_lost(offer: Offer) -> float:
        date = max(first, offer.reservation.start_by)
        unsaved = sum(other.shape.weight * other.saves.unsaved(date) for other in offer.displaced if other.saves)
        stopped = sum(other.shape.weight * other.spec.restart_cost for other in offer.displaced)
        return unsaved + stopped + tuning.WAITING * job.shape.weight * (date - first)

    offers = (_offer(context, job, _terms_at(context, job, terms, date), closed, date) for date in dates)
    in_time = [offer for offer in offers if offer and offer.reservation.start_by <= latest]
    in_time = [offer for offer in in_time if any(other.period for other in offer.displaced)]
    best = min([soonest, *in_time], key=hours_lost)
    return None if best is soonest else best._replace(pays=soonest.pays)


def _terms_at(context: Context, job: PlannedJob, terms: Terms, date: float) -> Terms:
    """The same jobs give way as far as they can by then, and are dearer by the work that they would lose then."""
    problem, rate = context.problem, terms.rate
    a_second = problem.policy.weights.untimely * scale(problem.policy.weights, True) / LONGEST_WAIT

    def rate_then(other: PlannedJob) -> float | None:
        in_time = max(out_of_the_way_at(other, job), problem.now + other.notice_left) <= date
        price = rate(other) if rate and in_time else None
        return price + a_second * other.saves.unsaved(date) if price is not None and other.saves else price

    return terms._replace(basis=Basis(rate_then, terms.basis.closes), rate=rate_then)


def _is_sheltered(state: Placement, displaced: PlannedJob) -> bool:
    """Whether it starts within its share, or its leaf is below a floor without it."""
    return displaced.part is not None or state.is_missed(displaced)


def _room_elsewhere_at(context: Context, job: PlannedJob, nodes: Sequence[int], sheltered: list[PlannedJob]) -> float:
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


def _date_for(state: Placement, job: PlannedJob, nodes: Sequence[int], displaced: Iterable[PlannedJob]) -> float:
    """When the last job in the way can be gone, with its notice. Nothing that arrives on the nodes may outlast it."""
    now, displaced = state.problem.now, list(displaced)
    arrivals = [other for node in set(nodes) for other in state.on[node] if other in state.arrivals]
    if max((out_of_the_way_at(other, job) for other in (*displaced, *arrivals)), default=now) <= now:
        return now
    delay = _slowest_leaver(state) if arrivals else 0.0
    times = [gone_by(other, job.preempts, delay) for other in arrivals]
    times += [out_of_the_way_at(other, job) for other in displaced]
    return max(times + [now + other.notice_left for other in displaced if job.preempts])


def _slowest_leaver(state: Placement) -> float:
    """The longest notice that a start of this plan may be waiting for."""
    leavers = (job for job in state.problem.running if job.notice_left and state.where.get(job) is not job.home)
    return max((job.notice_left for job in leavers), default=0.0)
