"""The snapshot and the plan. Validated, they hold durations in seconds, times in UTC and no host ranges."""

from gpuplan.models.schema.plan import (
    BudgetReport,
    Fragmentation,
    Migrate,
    Plan,
    PoolReport,
    Preempt,
    SolverReport,
    Start,
    Wait,
)
from gpuplan.models.schema.snapshot import Budget, Job, Node, Policy, Reservation, Run, Snapshot
from gpuplan.models.schema.weights import Weights

__all__ = [
    "Budget",
    "BudgetReport",
    "Fragmentation",
    "Job",
    "Migrate",
    "Node",
    "Plan",
    "Policy",
    "PoolReport",
    "Preempt",
    "Reservation",
    "Run",
    "Snapshot",
    "SolverReport",
    "Start",
    "Wait",
    "Weights",
]
