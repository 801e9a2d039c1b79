"""The rule `notice`: who is warned now, because they must soon leave for a date, a booking or maintenance."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpuplan.models.problem import fitting
from gpuplan.models.problem.calendar import Claim, out_of_the_way_at
from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.resources import Vector, as_array, fits, minus, plus
from gpuplan.models.words import clock, listed
from gpuplan.planner.search.clearing import cheapest_clearing, givers_on, with_givers_gone
from gpuplan.planner.state.placement import Placement


class Leaving(NamedTuple):
    """A job that runs on for now."""

    at: float
    job: Job
    cause: str


def notices(state: Placement) -> list[Leaving]:
    """One for each job to warn, by id."""
    problem = state.problem
    if not any(job.spec.notice for job in problem.running):
        return []
    soonest: dict[Job, Leaving] = {}
    for leaving in (*_for_drains(state), *_for_maintenance(state), *_for_dates(state), *_for_bookings(state)):
        job, notice = leaving.job, min(leaving.job.spec.notice, problem.policy.max_notice)
        stays = job.running and state.where.get(job) is job.home
        within_notice = notice and leaving.at - problem.now <= notice and leaving.at < job.ends
        if stays and within_notice and (job not in soonest or leaving.at < soonest[job].at):
            soonest[job] = leaving
    warned = (each._replace(at=max(each.at, problem.now + each.job.notice_left)) for each in soonest.values())
    return sorted(warned, key=lambda each: each.job.id)


def _coming(state: Placement, reason: str) -> Iterator[Claim]:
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
    for claim in _coming(state, "maintenance"):
        for node in claim.nodes if claim.start > state.problem.now else ():
            for job in state.on[node]:
                if job.until < claim.end:
                    yield Leaving(
                        max(claim.start, job.until), job, f"for maintenance on {state.topology.nodes[node].id}"
                    )


def _for_dates(state: Placement) -> Iterator[Leaving]:
    problem = state.problem
    for holder, (date, nodes) in state.reservations.of.items():
        if holder.preempts and date - problem.now <= problem.policy.max_notice:
            for node, load in holder.shape.loads(nodes).items():
                for job in _in_the_way(state, holder, node, state.left[node], load, date):
                    yield Leaving(
                        date, job, f"for {holder.id}, which is promised its room at {clock(date, problem.now)}"
                    )


def _for_bookings(state: Placement) -> Iterator[Leaving]:
    """Only as many as the booked budget's waiting jobs need."""
    problem, topology = state.problem, state.topology
    for claim in _coming(state, "booked"):
        if claim.start <= problem.now or claim.holder is None:
            continue
        owners = {job: None for job in problem.jobs if job.budget and claim.holder in job.budget.path}
        waiting = [
            job for job in owners if not (job.running or state.holds[job.index]) and job.preempts and job.possible
        ]
        usable, left = topology.mask_of(claim.nodes) & topology.up.mask, list(state.left)
        most = list(left)
        for node in claim.nodes:
            for other, load in state.on[node].items():
                if other not in owners and min(other.until, other.ends) <= claim.start:
                    most[node] = plus(most[node], load)
        taken: dict[int, Vector] = {}
        for job in sorted(waiting, key=lambda job: (job.standing, -job.priority, job.index)):
            if job.spec.not_before and job.spec.not_before.timestamp() > claim.start:
                continue
            in_use = as_array(most, len(topology.has))[0] - as_array(left, len(topology.has))[0]
            found = fitting.find(topology, job.shape, as_array(most, len(topology.has)), usable, in_use)
            for node, load in job.shape.loads(found).items() if found else ():
                most[node], taken[node] = minus(most[node], load), plus(taken[node], load) if node in taken else load
                for other in _in_the_way(state, job, node, left[node], taken[node], claim.start, owners):
                    yield Leaving(
                        claim.start,
                        other,
                        f"for booking {claim.name}, which begins at {clock(claim.start, problem.now)}",
                    )


def _in_the_way(
    state: Placement,
    taker: Job,
    node: int,
    left: Vector,
    load: Vector,
    date: float,
    staying: dict[Job, None] | None = None,
) -> list[Job]:
    """The cheapest jobs to stop at the date, those that are already warned or will have ended first."""

    def rate(other: Job) -> float | None:
        if out_of_the_way_at(other, taker) > date or (staying and other in staying):
            return None
        dearness = 1e-9 if other.warned or other.ends <= date else 100 if other.within_share else 1
        return state.tally.loss(other) / other.shape.weight * dearness

    givers = givers_on(state, node, rate)
    if fits(load, left) or not fits(load, with_givers_gone(left, givers)):
        return []
    return [giver.job for giver in cheapest_clearing(left, load, givers, taker.shape.weight, 0.3)[1]]
