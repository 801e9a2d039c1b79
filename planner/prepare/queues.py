"""The order within each leaf."""

from __future__ import annotations

from collections import Counter

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import PlannedBudget


def order_queues(problem: Problem) -> None:
    """Note which leaves have several priorities, and each user's standing."""
    first_priority: dict[PlannedBudget, int] = {}
    for job in problem.jobs:
        if job.budget and first_priority.setdefault(job.budget, job.priority) != job.priority:
            job.budget.ranked = True
    if problem.policy.fair_between_users:
        _rank_users(problem)


def _rank_users(problem: Problem) -> None:
    """A user stands by the hours used, and by those that what they hold would use over the horizon. Age breaks ties."""
    held: Counter[tuple[PlannedBudget | None, str | None]] = Counter()
    oldest: dict[tuple[PlannedBudget | None, str | None], int] = {}
    for job in problem.jobs:
        oldest.setdefault((job.budget, job.user), job.index)
        if job.running and not job.must_leave:
            held[job.budget, job.user] += job.gpus
    for job in problem.jobs:
        if leaf := job.budget:
            hours = leaf.user_hours.get(job.user, 0.0) + problem.policy.weights.horizon_hours * held[leaf, job.user]
            job.standing = hours, oldest[leaf, job.user]
