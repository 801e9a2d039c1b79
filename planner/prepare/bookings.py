"""In a booking, the jobs under its budget are funded on its nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.topology import NodeSet
from gpuplan.planner.prepare.jobs import fund


def fund_running_jobs(problem: Problem) -> None:
    """A job that only its booking funds is not moved off the booked nodes."""
    for job, nodes in _under_bookings(problem, problem.running):
        if nodes.holds(job.home) and not job.extra:
            job.booked = True
            if job.tier is not Tier.FUNDED:
                job.tier, job.movable = Tier.FUNDED, False


def make_twins(problem: Problem) -> None:
    """A waiting job gets a funded twin for the booked nodes, as elsewhere it stays what it is."""
    for job in problem.due:
        job.tier = Tier.FUNDED
    for job, nodes in _under_bookings(problem, problem.startable):
        if job.right is not Right.DATE:
            twin = replace(job, booked=True, only_on=nodes, right=Right.BOOKING)
            fund(twin, problem.now)
            problem.twins.setdefault(job, []).append(twin)


def _under_bookings(problem: Problem, jobs: list[PlannedJob]) -> Iterator[tuple[PlannedJob, NodeSet]]:
    """Each job with the nodes that are booked now for each budget above it."""
    calendar = problem.calendar
    booked = {claim.holder for claim in calendar.claims if claim.holder and claim.start <= problem.now}
    for job in jobs if booked else ():
        for budget in job.budget.path if job.budget else ():
            if budget in booked:
                yield job, calendar.booked_for(budget)
