"""Which running jobs are within their leaf's share."""

from __future__ import annotations

from collections import defaultdict

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job


def mark_running_jobs(problem: Problem) -> None:
    """Protected jobs are taken first, then the others in order. Each counts only those before it that are within."""
    by_leaf: defaultdict[Budget, list[Job]] = defaultdict(list)
    for job in problem.running:
        if job.has_share and job.budget and not job.must_leave:
            by_leaf[job.budget].append(job)
    for leaf, jobs in by_leaf.items():
        held = dict.fromkeys((job.shape.share for job in jobs), 0)
        for job in sorted(jobs, key=lambda job: (not job.protected, job.standing, -job.priority, job.index)):
            if held[job.shape.share] + job.shape.amount <= job.shape.share.assured(leaf):
                job.within_share = True
                for share in held:
                    held[share] += job.shape.taken_of(share, job.home)
