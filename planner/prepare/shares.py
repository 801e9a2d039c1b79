"""Which running jobs are within their leaf's share."""

from __future__ import annotations

from collections import defaultdict

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job


def mark_running_jobs(problem: Problem) -> None:
    """Set `within_share`. Spare work and jobs that must leave take no part."""
    by_leaf: defaultdict[Budget, list[Job]] = defaultdict(list)
    for job in problem.running:
        if (leaf := job.budget) and leaf.assurance and job.tier and job.shape.amount and not job.must_leave:
            by_leaf[leaf].append(job)
    for leaf, jobs in by_leaf.items():
        _mark(leaf, jobs)


def _mark(leaf: Budget, jobs: list[Job]) -> None:
    """Protected jobs are taken first, then the others in order. Each counts only those before it that are within."""
    left = {share: share.assured(leaf) for share in {job.shape.share for job in jobs}}
    jobs.sort(key=lambda job: (not job.protected, job.standing, -job.priority))
    for job in jobs:
        if job.shape.amount <= left[job.shape.share]:
            job.within_share = True
            for share in left:
                left[share] -= job.shape.taken_of(share, job.home)
