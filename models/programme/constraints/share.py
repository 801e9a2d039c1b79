"""The rule `share`: a leaf does not fall so low that another of its waiting jobs would be within its share."""

from __future__ import annotations

from collections import defaultdict

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model


def share(model: Model) -> None:
    """The least that it holds comes as data, in GPUs of jobs that are not spare."""
    floors = model.conditions.floors
    held: defaultdict[Budget | None, int] = defaultdict(int)
    changes: defaultdict[Budget | None, Sum] = defaultdict(list)

    def counts(job: Job) -> bool:
        return bool(job.tier) and job.budget in floors

    for job in filter(counts, model.occupancy.settled if floors else ()):
        held[job.budget] += job.gpus
        if job in model.leaves:
            changes[job.budget].append((model.leaves[job], -job.gpus))
    for each in model.demand.classes:
        if counts(each.job):
            changes[each.job.budget].append((each.variable, each.job.gpus))
    for leaf, gpus in floors.items():
        model.programme.at_most(f"share[{leaf.id}]", times(-1, changes[leaf]), held[leaf] - gpus)
