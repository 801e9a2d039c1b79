"""The rule `notice`: who is warned now, because they must soon leave for a date, a booking or maintenance."""

from __future__ import annotations

import math
from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem import fitting
from gpuplan.models.problem.calendar import Claim, out_of_the_way_at
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS, Vector, fits, plus
from gpuplan.models.problem.room import members_of
from gpuplan.models.words import clock, listed
from gpuplan.planner.search.clearing import cheapest_clearing, givers_on, with_givers_gone
from gpuplan.planner.state.placement import Placement


class Leaving(NamedTuple):
    """A job that runs on for now."""

    at: float
    job: PlannedJob
    cause: str


def notices(state: Placement) -> list[Leaving]:
    """One for each job to warn, by id."""
    problem = state.problem
    soon = problem.now + problem.policy.max_notice
    dates = [*(claim.start for claim in problem.calendar.claims), *(date for date, _ in state.reservations.of.values())]
    pressing = min(dates, default=math.inf) <= soon + 1 or any(job.draining for job in problem.running)
    if not (pressing and any(job.spec.notice for job in problem.running)):
        return []
    soonest: dict[str, Leaving] = {}
    for leaving in (*_for_drains(state), *_for_maintenance(state), *_for_dates(state), *_for_bookings(state)):
        job, notice = leaving.job, min(leaving.job.spec.notice, problem.policy.max_notice)
        stays = job.running and state.where.get(job) is job.home
        within_notice = notice and leaving.at - problem.now <= notice and leaving.at < job.ends
        known = soonest.get(job.id)
        if stays and within_notice and (not known or (leaving.at, job.extra) < (known.at, known.job.extra)):
            soonest[job.id] = leaving
    warned = (each._replace(at=max(each.at, problem.now + each.job.notice_left)) for each in soonest.values())
    return sorted(warned, key=lambda each: each.job.id)


def _coming(state: Placement, reason: str) -> Iterator[Claim]:
    """The windows, or the bookings, that have begun or begin within the longest notice."""
    problem = state.problem
    latest = problem.now + problem.policy.max_notice
    return (claim for claim in problem.calendar.claims if claim.reason == reason and claim.start <= latest)


def _for_drains(state: Placement) -> Iterator[Leaving]:
    """A protected job on a draining node leaves when its protection ends, unless the node's window is over by then."""
    nodes = state.topology.nodes
    over_at = {
        node: claim.end
        for claim in _coming(state, "maintenance")
        if claim.start <= state.problem.now
        for node in claim.nodes
    }
    for job in state.problem.running:
        if job.draining and job.protected:
            drained = [
                node
                for node in dict.fromkeys(job.home)
                if nodes[node].state == "draining" and over_at.get(node, job.until + 1) > job.until
            ]
            if drained:
                yield Leaving(job.until, job, f"to drain {listed([nodes[node].id for node in drained])}")


def _for_maintenance(state: Placement) -> Iterator[Leaving]:
    """A job leaves when the window begins or, if that is later, when its protection ends."""
    for window in _coming(state, "maintenance"):
        for node in window.nodes if window.start > state.problem.now else ():
            cause = f"for maintenance on {state.topology.nodes[node].id}"
            for job in state.on[node]:
                if job.until < window.end:
                    yield Leaving(max(window.start, job.until), job, cause)


def _for_dates(state: Placement) -> Iterator[Leaving]:
    """Those whose room a reservation needs."""
    problem = state.problem
    for holder, (date, nodes) in state.reservations.of.items():
        if holder.preempts and date - problem.now <= problem.policy.max_notice:
            cause = f"for {holder.id}, which is promised its room at {clock(date, problem.now)}"
            loads = holder.shape.loads(nodes).items()
            leaving = dict.fromkeys(job for node, load in loads for job in _in_the_way(state, holder, node, load, date))
            yield from (Leaving(date, job, cause) for job in (*leaving, *_under_its_caps(state, holder, leaving, date)))


def _under_its_caps(
    state: Placement, holder: PlannedJob, leaving: Collection[PlannedJob], date: float
) -> Iterator[PlannedJob]:
    """Those that must leave too, for each cap to have room for all that is promised under it."""
    for cap, _ in holder.caps:
        over = state.capped[cap] + state.reservations.capped[cap] - cap.most
        members = members_of(cap, state.where) if over > 0 else {}
        rates = {job: rate for job in members if (rate := _rate(state, holder, date, job)) is not None}
        for job in sorted(rates, key=lambda job: (job not in leaving, rates[job], job.index)):
            if over > 0:
                over -= members[job]
                yield job


def _for_bookings(state: Placement) -> Iterator[Leaving]:
    """Only as many as the booked budget's waiting jobs need."""
    now = state.problem.now
    for booking in _coming(state, "booked"):
        if booking.start > now:
            cause = f"for booking {booking.name}, which begins at {clock(booking.start, now)}"
            for job in _displaced_by(state, booking):
                yield Leaving(booking.start, job, cause)


def _displaced_by(state: Placement, booking: Claim) -> Iterator[PlannedJob]:
    """Lay the budget's waiting jobs, in order, on the booked nodes that have the least work to lose."""
    topology = state.topology
    owners = {job for job in state.problem.jobs if job.budget and booking.holder and booking.holder in job.budget.path}
    waiting = [job for job in owners if not state.holds[job.index] and _could_start(job, booking.start)]
    usable, free = topology.mask_of(booking.nodes) & topology.up.mask, state.as_array()
    cleared = free.copy()
    for node in booking.nodes:
        for other, load in state.on[node].items():
            if other not in owners and min(other.until, other.ends) <= booking.start:
                cleared[:, node] += np.array(load, dtype=float)
    taken: dict[int, Vector] = {}
    for job in sorted(waiting, key=lambda job: (job.standing, -job.priority, job.index)):
        found = fitting.find(topology, job.shape, cleared, usable, costs=cleared[GPUS] - free[GPUS])
        for node, load in job.shape.loads(found).items() if found else ():
            cleared[:, node] -= np.array(load, dtype=float)
            taken[node] = plus(taken[node], load) if node in taken else load
            yield from _in_the_way(state, job, node, taken[node], booking.start, owners)


def _could_start(job: PlannedJob, moment: float) -> bool:
    """Whether it waits, and could displace others at that moment."""
    ready = job.spec.not_before is None or job.spec.not_before.timestamp() <= moment
    return not job.running and job.preempts and job.possible and ready


def _in_the_way(
    state: Placement, taker: PlannedJob, node: int, load: Vector, date: float, staying: Container[PlannedJob] = ()
) -> list[PlannedJob]:
    """The cheapest jobs to stop at the date."""
    left = state.left[node]
    givers = givers_on(state, node, lambda other: None if other in staying else _rate(state, taker, date, other))
    if fits(load, left) or not fits(load, with_givers_gone(left, givers)):
        return []
    return [giver.job for giver in cheapest_clearing(left, load, givers, taker.shape.weight, tuning.SOME_WASTE)[1]]


def _rate(state: Placement, taker: PlannedJob, date: float, other: PlannedJob) -> float | None:
    """Those that are already warned or will have ended go first, and last those whose notice would make it late."""
    if out_of_the_way_at(other, taker) > date:
        return None
    if other.warned or other.ends <= date:
        return 0.0
    rate = (state.tally.loss(other) - other.untimely_cost) / other.shape.weight
    seconds_late = max(0.0, state.problem.now + other.notice_left - date)
    return rate * (tuning.WITHIN_SHARE if other.within_share else 1) + tuning.SECOND_LATE * seconds_late
