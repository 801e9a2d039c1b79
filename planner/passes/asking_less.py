"""Asking for fewer GPUs must not mean waiting longer: on its first run, a job may stop what a larger one would.

The objective alone would refuse the small job, as it leaves most of its victim's room idle.
"""

from __future__ import annotations

from collections import Counter

from gpuplan.models.objective import value_curve
from gpuplan.models.problem.budgets import Budget, Curve
from gpuplan.models.problem.jobs import Job
from gpuplan.planner.state.placement import Placement

MOST_RAISED = 1.6
"""About the most by which other targets could change what a job is worth beside its victims."""
_MOST_STOPPED = 16
"""The most GPUs that a small job stops in this way. Beyond that, too much would stand idle."""


def could_ask_for_more(state: Placement, job: Job) -> bool:
    """Whether a job is on its first run, and only its budget's demand keeps the target from being higher."""
    leaf = job.budget
    if job.running or job.spec.restarts or leaf is None or job.curve is None:
        return False
    return state.tally.held[job.curve] + job.gpus <= leaf.target_gpus < leaf.reach_gpus


def would_pay_if_larger(state: Placement, job: Job, victims: list[Job]) -> bool:
    """For a job that has been placed: whether one as large as its victims would have been worth more than they are.

    The larger job would have raised its budget's target, and lowered those of its victims' budgets.
    """
    leaf, held = job.budget, state.tally.held
    stopped_gpus = sum(victim.gpus for victim in victims)
    if leaf is None or job.curve is None or not job.gpus < stopped_gpus <= max(_MOST_STOPPED, 2 * job.gpus):
        return False
    raised = min(leaf.reach_gpus - leaf.target_gpus, stopped_gpus - job.gpus)
    gain = _curve(state, job, leaf, raised).worth(stopped_gpus, held[job.curve] - job.gpus)
    loss = sum(victim.worth + victim.stop_cost for victim in victims)
    counted: Counter[Curve] = Counter()
    for victim in victims:
        if victim.curve and victim.budget:
            lowered = _curve(state, victim, victim.budget, -raised)
            loss += lowered.worth(victim.gpus, held[victim.curve] + counted[victim.curve])
            counted[victim.curve] += victim.gpus
    return gain > loss


def _curve(state: Placement, job: Job, leaf: Budget, more_gpus: int) -> Curve:
    """A job's curve if its leaf's target were higher by so much."""
    solvent = leaf.solvent or (leaf.at_the_line and job.running)
    return value_curve(state.problem.policy.weights, leaf, max(0, leaf.target_gpus + more_gpus), solvent)
