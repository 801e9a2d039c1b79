"""In a booking, the jobs under its budget are funded on its nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.planner.prepare.jobs import fund


def fund_running_jobs(problem: Problem) -> None:
    """A job that only its booking funds is not moved off the booked nodes."""
    for job, holders in _under_bookings(problem, problem.running):
        booked = map(problem.calendar.booked_for, holders)
        if job.tier is not Tier.FUNDED and any(nodes.holds(job.home) for nodes in booked):
            job.tier, job.movable = Tier.FUNDED, False


def fund_waiting_jobs(problem: Problem) -> None:
    """An unfunded job gets a funded twin for the booked nodes, as elsewhere it stays what it is."""
    for job, _ in _under_bookings(problem, problem.startable):
        problem.booked[job] = job
        if job.tier is not Tier.FUNDED:
            problem.booked[job] = replace(job)
            fund(problem.booked[job], problem.now)


def _under_bookings(problem: Problem, jobs: list[Job]) -> Iterator[tuple[Job, list[Budget]]]:
    """Each job that is under a booking that has begun, with the booked budgets above it."""
    booked = {claim.holder for claim in problem.calendar.claims if claim.holder and claim.start <= problem.now}
    for job in jobs if booked else ():
        if job.budget and (holders := [budget for budget in job.budget.path if budget in booked]):
            yield job, holders
