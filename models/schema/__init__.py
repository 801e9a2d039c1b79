"""The snapshot and the plan. Validated, they hold durations in seconds, times in UTC and no host ranges."""

from gpuplan.models.schema.job import Instances, Job, Place, Reservation, Role, Run
from gpuplan.models.schema.plan import (
    BudgetReport,
    Fragmentation,
    Migrate,
    Notify,
    Plan,
    PoolReport,
    Preempt,
    Resize,
    Rights,
    SolverReport,
    Start,
    Wait,
)
from gpuplan.models.schema.snapshot import Budget, Limit, Node, Policy, Snapshot
from gpuplan.models.schema.weights import Weights
from gpuplan.models.schema.windows import Booking, Boost, Maintenance

__all__ = [
    "Booking",
    "Boost",
    "Budget",
    "BudgetReport",
    "Fragmentation",
    "Instances",
    "Job",
    "Limit",
    "Maintenance",
    "Migrate",
    "Node",
    "Notify",
    "Place",
    "Plan",
    "Policy",
    "PoolReport",
    "Preempt",
    "Reservation",
    "Resize",
    "Rights",
    "Role",
    "Run",
    "Snapshot",
    "SolverReport",
    "Start",
    "Wait",
    "Weights",
]
